// The one place that names a GPU vendor's API. Kernels use these names instead.

#ifndef PLUGINS_RUNTIME_VENDOR_H_
#define PLUGINS_RUNTIME_VENDOR_H_

#if !defined(JAXLIB_BUILDER_CUDA)
#error "Include vendor.h from a gpu_library."
#endif

#include <cuda_runtime_api.h>

namespace jaxlib_builder::gpu {

// XLA's name for the platform.
inline constexpr char kPlatform[] = "CUDA";

using Stream = cudaStream_t;
using Status = cudaError_t;
inline constexpr Status kSuccess = cudaSuccess;
inline constexpr Status kNoCodeForDevice = cudaErrorNoKernelImageForDevice;

inline Status LastStatus() { return cudaGetLastError(); }
inline const char* Describe(Status status) { return cudaGetErrorString(status); }

}  // namespace jaxlib_builder::gpu

#endif  // PLUGINS_RUNTIME_VENDOR_H_
