#include <cstdint>

#include "plugins/kernels/threefry_ffi.h"
#include "plugins/runtime/registry.h"

namespace jaxlib_kernels {
namespace {

ffi::Error Threefry(Words key1, Words key2, Words x1, Words x2, ffi::Result<Words> y1,
                    ffi::Result<Words> y2) {
  const auto work = DescribeThreefry(key1, key2, x1, x2, *y1, *y2);
  if (!work.has_value()) return work.error();
  for (std::int64_t i = 0; i < work->count; ++i) (*work)(i);
  return ffi::Error::Success();
}

JAXLIB_BUILDER_HANDLER(
    "threefry2x32", "cpu", Threefry,
    ffi::Ffi::Bind().Arg<Words>().Arg<Words>().Arg<Words>().Arg<Words>().Ret<Words>().Ret<Words>());

}  // namespace
}  // namespace jaxlib_kernels
