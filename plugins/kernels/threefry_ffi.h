// Checks XLA's buffers and describes them as a Threefry2x32, for every backend.

#ifndef PLUGINS_KERNELS_THREEFRY_FFI_H_
#define PLUGINS_KERNELS_THREEFRY_FFI_H_

#include <algorithm>
#include <cstdint>

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/threefry.h"

namespace jaxlib_kernels {

using Words = ffi::Buffer<ffi::U32>;

// Whether `keys` broadcasts to `blocks` along the last axes only, so that each key serves one run.
inline bool KeysServeRuns(Shape keys, Shape blocks) {
  const auto rest = std::mismatch(keys.begin(), keys.end(), blocks.begin(), blocks.end()).first;
  return (keys.size() == 0 || keys.size() == blocks.size()) &&
         std::all_of(rest, keys.end(), [](std::int64_t size) { return size == 1; });
}

inline Threefry2x32 DescribeThreefry(Words key1, Words key2, Words x1, Words x2, Words y1,
                                     Words y2) {
  const Shape shape = y1.dimensions();
  Expect(Equal(x1.dimensions(), shape) && Equal(x2.dimensions(), shape) &&
             Equal(y2.dimensions(), shape) && Equal(key1.dimensions(), key2.dimensions()) &&
             KeysServeRuns(key1.dimensions(), shape),
         "threefry2x32: the arrays differ in size or shape");
  const std::int64_t count = y1.element_count(), keys = key1.element_count();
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
