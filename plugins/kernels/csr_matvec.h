// Multiplies matrices in compressed sparse row form by vectors.

#ifndef PLUGINS_KERNELS_CSR_MATVEC_H_
#define PLUGINS_KERNELS_CSR_MATVEC_H_

#include <cmath>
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
    y[i] = RowProduct(matrix, indptr[matrix][row], indptr[matrix][row + 1]);
  }

  // NaN if an offset or an index points outside the arrays: a GPU cannot raise an error.
  JAXLIB_BUILDER_HOST_DEVICE T RowProduct(std::int64_t matrix, std::int64_t begin,
                                          std::int64_t end) const {
    if (begin < 0 || end < begin || end > entries) return T(NAN);
    T sum = 0;
    for (std::int64_t entry = begin; entry < end; ++entry) {
      const std::int32_t column = indices[matrix][entry];
      if (column < 0 || column >= columns) return T(NAN);
      sum += data[matrix][entry] * x[matrix][column];
    }
    return sum;
  }
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_CSR_MATVEC_H_
