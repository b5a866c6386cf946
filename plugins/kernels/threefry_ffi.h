// Checks XLA's buffers and describes them as a Threefry2x32, for every backend.

#ifndef PLUGINS_KERNELS_THREEFRY_FFI_H_
#define PLUGINS_KERNELS_THREEFRY_FFI_H_

#include <cstdint>

#include "plugins/kernels/threefry.h"
#include "xla/ffi/api/ffi.h"

namespace jaxlib_kernels {

namespace ffi = xla::ffi;

using Words = ffi::Buffer<ffi::U32>;

inline ffi::ErrorOr<Threefry2x32> DescribeThreefry(Words key1, Words key2, Words x1, Words x2,
                                                   Words y1, Words y2) {
  for (const Words& buffer : {key1, key2, x1, x2, y2}) {
    if (buffer.element_count() != y1.element_count()) {
      return ffi::Unexpected(
          ffi::Error::InvalidArgument("threefry2x32: the arrays differ in size"));
    }
  }
  return Threefry2x32{static_cast<std::int64_t>(y1.element_count()),
                      key1.typed_data(),
                      key2.typed_data(),
                      x1.typed_data(),
                      x2.typed_data(),
                      y1.typed_data(),
                      y2.typed_data()};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_THREEFRY_FFI_H_
