// Reads shapes and types off XLA's buffers. What does not fit is a std::invalid_argument.

#ifndef PLUGINS_KERNELS_BUFFERS_H_
#define PLUGINS_KERNELS_BUFFERS_H_

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "xla/ffi/api/ffi.h"

namespace jaxlib_kernels {

namespace ffi = xla::ffi;

using Floats = ffi::AnyBuffer;  // float32 or float64.
using Indices = ffi::Buffer<ffi::S32>;

inline void Expect(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// An array as `count` matrices or, with one row each, vectors.
struct Batch {
  std::int64_t count, rows, columns;

  bool Is(std::int64_t c, std::int64_t m, std::int64_t n) const {
    return count == c && rows == m && columns == n;
  }
  bool Is(std::int64_t c, std::int64_t n) const { return Is(c, 1, n); }
};

inline Batch SplitBatch(ffi::Span<const std::int64_t> shape, std::size_t item_rank) {
  Expect(shape.size() >= item_rank, "an array has too few dimensions");
  Batch batch{1, item_rank == 2 ? shape[shape.size() - 2] : 1, shape.back()};
  for (std::size_t axis = 0; axis + item_rank < shape.size(); ++axis) batch.count *= shape[axis];
  Expect(batch.rows <= INT32_MAX && batch.columns <= INT32_MAX, "a dimension exceeds int32");
  return batch;
}

template <typename Buffer>
Batch Matrices(Buffer buffer) {
  return SplitBatch(buffer.dimensions(), 2);
}

template <typename Buffer>
Batch Vectors(Buffer buffer) {
  return SplitBatch(buffer.dimensions(), 1);
}

template <typename T>
T* Data(Floats buffer) {
  Expect(buffer.element_type() == (std::is_same_v<T, float> ? ffi::F32 : ffi::F64),
         "expected arrays that are all float32 or all float64");
  return static_cast<T*>(buffer.untyped_data());
}

// Calls `function` with a zero of the buffer's type. Data() refuses the types that are neither.
template <typename Function>
ffi::Error WithFloatType(Floats buffer, Function function) {
  buffer.element_type() == ffi::F32 ? function(0.0f) : function(0.0);
  return ffi::Error::Success();
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_BUFFERS_H_
