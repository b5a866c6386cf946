// Multiplies matrices in compressed sparse row form by vectors.

#ifndef PLUGINS_KERNELS_CSR_MATVEC_H_
#define PLUGINS_KERNELS_CSR_MATVEC_H_

#include <cstdint>

#include "plugins/runtime/host_device.h"

namespace jaxlib_kernels {

// One vector for each item of a batch or, with a stride of zero, one for them all.
template <typename T>
struct Strided {
  const T* first;
  std::int64_t stride;

  JAXLIB_BUILDER_HOST_DEVICE const T* operator[](std::int64_t i) const {
    return first + i * stride;
  }
};

// `count` rows in all, `rows` to a matrix. Calling it with an index multiplies that row.
template <typename T>
struct CsrMatvec {
  std::int64_t count, rows, columns, entries;
  Strided<T> data;
  Strided<std::int32_t> indices, indptr;
  Strided<T> x;
  T* y;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t matrix = i < rows ? 0 : i / rows, row = i - matrix * rows;
    // Offsets and indices are data; they must not pick an address outside the arrays.
    const std::int64_t begin = indptr[matrix][row], claimed_end = indptr[matrix][row + 1];
    const std::int64_t end = claimed_end < entries ? claimed_end : entries;
    T sum = 0;
    for (std::int64_t entry = begin < 0 ? 0 : begin; entry < end; ++entry) {
      const std::int32_t column = indices[matrix][entry];
      if (column >= 0 && column < columns) sum += data[matrix][entry] * x[matrix][column];
    }
    y[i] = sum;
  }
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_CSR_MATVEC_H_
