#include "plugins/gpu/launch.h"
#include "plugins/kernels/lu_pivots_ffi.h"
#include "plugins/runtime/gpu_handler.h"

namespace jaxlib_kernels {
namespace {

ffi::Error LuPivots(gpu::Stream stream, Rows pivots, ffi::Result<Rows> permutations) {
  const auto work = DescribeLuPivots(pivots, *permutations);
  return work.has_value() ? gpu::AsError(Launch(stream, *work)) : work.error();
}

JAXLIB_BUILDER_HANDLER("lu_pivots_to_permutation", gpu::kPlatform, LuPivots,
                       gpu::BindOnStream().Arg<Rows>().Ret<Rows>());

}  // namespace
}  // namespace jaxlib_kernels
