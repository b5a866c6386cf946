// Reads shapes and types off XLA's buffers. What does not fit is a std::invalid_argument.

#ifndef PLUGINS_KERNELS_BUFFERS_H_
#define PLUGINS_KERNELS_BUFFERS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "plugins/kernels/strided.h"
#include "xla/ffi/api/ffi.h"

namespace jaxlib_kernels {

namespace ffi = xla::ffi;

using Floats = ffi::AnyBuffer;  // float32 or float64.
using Indices = ffi::Buffer<ffi::S32>;

inline void Expect(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

using Shape = ffi::Span<const std::int64_t>;

inline bool Equal(Shape a, Shape b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

// An array as `count` matrices or, with one row each, vectors. `leading` is the batch's own shape.
struct Batch {
  Shape leading;
  std::int64_t count, rows, columns;

  bool Is(Shape batch, std::int64_t m, std::int64_t n) const {
    return Equal(leading, batch) && rows == m && columns == n;
  }
  bool Is(Shape batch, std::int64_t n) const { return Is(batch, 1, n); }
};

inline Batch SplitBatch(Shape shape, std::size_t item_rank) {
  Expect(shape.size() >= item_rank, "an array has too few dimensions");
  const Shape leading(shape.begin(), shape.size() - item_rank);
  Batch batch{leading, 1, item_rank == 2 ? shape[shape.size() - 2] : 1, shape.back()};
  for (const std::int64_t size : leading) batch.count *= size;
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

// Reads an operand that `batched_call` lists as shared, with `length` elements in an item. From the
// first axis where its batch is shorter than `batch`, it holds only copies.
template <typename T>
Strided<T> Shared(const T* first, Shape own, Shape batch, std::int64_t length, const char* fault) {
  Expect(own.size() == batch.size(), fault);
  Strided<T> operand{first, 1, length};
  std::size_t axis = std::mismatch(own.begin(), own.end(), batch.begin()).first - own.begin();
  for (; axis < own.size(); ++axis) {
    Expect(own[axis] == 1 || (own[axis] <= batch[axis] && own[axis] > 0), fault);
    operand.run *= batch[axis];
    operand.stride *= own[axis];
  }
  return operand;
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
