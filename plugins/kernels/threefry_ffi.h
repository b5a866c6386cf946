// Checks XLA's buffers and describes them as a Threefry2x32, for every backend.

#ifndef PLUGINS_KERNELS_THREEFRY_FFI_H_
#define PLUGINS_KERNELS_THREEFRY_FFI_H_

#include <cstdint>

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/threefry.h"

namespace jaxlib_kernels {

using Words = ffi::Buffer<ffi::U32>;

inline Threefry2x32 DescribeThreefry(Words key1, Words key2, Words x1, Words x2, Words y1,
                                     Words y2) {
  constexpr const char* kFault = "threefry2x32: the arrays differ in size or shape";
  const Shape shape = y1.dimensions();
  Expect(Equal(x1.dimensions(), shape) && Equal(x2.dimensions(), shape) &&
             Equal(y2.dimensions(), shape),
         kFault);
  return {static_cast<std::int64_t>(y1.element_count()),
          Shared(key1.typed_data(), key1.dimensions(), shape, 1, kFault),
          Shared(key2.typed_data(), key2.dimensions(), shape, 1, kFault),
          x1.typed_data(),
          x2.typed_data(),
          y1.typed_data(),
          y2.typed_data()};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_THREEFRY_FFI_H_
