// Enqueues a kernel's work on a stream, without waiting for it.

#ifndef PLUGINS_GPU_LAUNCH_H_
#define PLUGINS_GPU_LAUNCH_H_

#include "plugins/kernels/cholesky_update.h"
#include "plugins/runtime/vendor.h"

namespace jaxlib_kernels {

namespace gpu = jaxlib_builder::gpu;

// Calls `work` once for each index below its `count`. launch.cu lists the types that it may have.
template <typename Work>
gpu::Status Launch(gpu::Stream stream, const Work& work);

// Gives each matrix a block of threads.
template <typename T>
gpu::Status LaunchInTeams(gpu::Stream stream, const CholeskyUpdate<T>& work);

}  // namespace jaxlib_kernels

#endif  // PLUGINS_GPU_LAUNCH_H_
