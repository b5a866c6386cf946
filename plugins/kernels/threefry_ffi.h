// Checks XLA's buffers and describes them as a Threefry2x32, for every backend.

#ifndef PLUGINS_KERNELS_THREEFRY_FFI_H_
#define PLUGINS_KERNELS_THREEFRY_FFI_H_

#include <cstdint>

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/threefry.h"

namespace jaxlib_kernels {

using Words = ffi::Buffer<ffi::U32>;

// There is a key for each block, or one for each of the equal runs that the blocks divide into.
inline Threefry2x32 DescribeThreefry(Words key1, Words key2, Words x1, Words x2, Words y1,
                                     Words y2) {
  const auto size = [](Words words) { return static_cast<std::int64_t>(words.element_count()); };
  const std::int64_t count = size(y1), keys = size(key1);
  Expect(size(x1) == count && size(x2) == count && size(y2) == count && size(key2) == keys &&
             (count == 0 || (keys > 0 && count % keys == 0)),
         "threefry2x32: the arrays differ in size");
  return {count,
          count == 0 ? 1 : count / keys,
          key1.typed_data(),
          key2.typed_data(),
          x1.typed_data(),
          x2.typed_data(),
          y1.typed_data(),
          y2.typed_data()};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_THREEFRY_FFI_H_
