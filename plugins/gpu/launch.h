// Enqueues each kernel's work on a stream.

#ifndef PLUGINS_GPU_LAUNCH_H_
#define PLUGINS_GPU_LAUNCH_H_

#include "plugins/kernels/lu_pivots.h"
#include "plugins/kernels/threefry.h"
#include "plugins/runtime/vendor.h"

namespace jaxlib_kernels {

namespace gpu = jaxlib_builder::gpu;

gpu::Status Launch(gpu::Stream stream, const LuPivotsToPermutation& work);
gpu::Status Launch(gpu::Stream stream, const Threefry2x32& work);

}  // namespace jaxlib_kernels

#endif  // PLUGINS_GPU_LAUNCH_H_
