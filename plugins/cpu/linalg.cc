#include <cstdint>

#include "plugins/kernels/lu_pivots_ffi.h"
#include "plugins/runtime/registry.h"

namespace jaxlib_kernels {
namespace {

ffi::Error LuPivots(Rows pivots, ffi::Result<Rows> permutations) {
  const auto work = DescribeLuPivots(pivots, *permutations);
  if (!work.has_value()) return work.error();
  for (std::int64_t i = 0; i < work->count; ++i) (*work)(i);
  return ffi::Error::Success();
}

JAXLIB_BUILDER_HANDLER("lu_pivots_to_permutation", "cpu", LuPivots,
                       ffi::Ffi::Bind().Arg<Rows>().Ret<Rows>());

}  // namespace
}  // namespace jaxlib_kernels
