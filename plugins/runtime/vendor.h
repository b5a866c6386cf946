// The one place that names a GPU vendor's runtime API. Kernels use these names instead.

#ifndef PLUGINS_RUNTIME_VENDOR_H_
#define PLUGINS_RUNTIME_VENDOR_H_

// JAXLIB_BUILDER_GPU(MemsetAsync) is cudaMemsetAsync or hipMemsetAsync: the runtimes differ in
// little but the prefix.
#if defined(JAXLIB_BUILDER_CUDA)
#include <cuda_runtime_api.h>
#define JAXLIB_BUILDER_GPU(name) cuda##name
#elif defined(JAXLIB_BUILDER_ROCM)
#include <hip/hip_runtime_api.h>
#define JAXLIB_BUILDER_GPU(name) hip##name
#else
#error "Include vendor.h from a gpu_library."
#endif

namespace jaxlib_builder::gpu {

using Stream = JAXLIB_BUILDER_GPU(Stream_t);
using Status = JAXLIB_BUILDER_GPU(Error_t);
inline constexpr Status kSuccess = JAXLIB_BUILDER_GPU(Success);

// kPlatform is XLA's name for the platform.
#if defined(JAXLIB_BUILDER_CUDA)
inline constexpr char kPlatform[] = "CUDA";
inline constexpr Status kNoCodeForDevice = cudaErrorNoKernelImageForDevice;
#else
inline constexpr char kPlatform[] = "ROCM";
inline constexpr Status kNoCodeForDevice = hipErrorNoBinaryForGpu;
#endif

inline Status LastStatus() { return JAXLIB_BUILDER_GPU(GetLastError)(); }

// Call it before a launch. LastStatus would otherwise report an error that other code has left on
// this thread, as XLA does in the HIP runtime that it shares with us.
inline void ForgetEarlierErrors() { static_cast<void>(LastStatus()); }

inline const char* Describe(Status status) { return JAXLIB_BUILDER_GPU(GetErrorString)(status); }

}  // namespace jaxlib_builder::gpu

#endif  // PLUGINS_RUNTIME_VENDOR_H_
