#include "plugins/gpu/launch.h"
#include "plugins/runtime/grid.h"

namespace jaxlib_kernels {

gpu::Status Launch(gpu::Stream stream, const LuPivotsToPermutation& work) {
  return gpu::ForEach(stream, work.count, work);
}

gpu::Status Launch(gpu::Stream stream, const Threefry2x32& work) {
  return gpu::ForEach(stream, work.count, work);
}

}  // namespace jaxlib_kernels
