// Multiplies matrices in compressed sparse row form by vectors.

#ifndef PLUGINS_KERNELS_CSR_MATVEC_H_
#define PLUGINS_KERNELS_CSR_MATVEC_H_

#include <cmath>
#include <cstdint>

#include "plugins/kernels/strided.h"
#include "plugins/runtime/host_device.h"

namespace jaxlib_kernels {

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
    const std::int32_t* const offsets = indptr[matrix] + row;
    y[i] = RowProduct(matrix, offsets[0], offsets[1]);
  }

  // NaN if an offset or an index points outside the arrays: a GPU cannot raise an error.
  JAXLIB_BUILDER_HOST_DEVICE T RowProduct(std::int64_t matrix, std::int64_t begin,
                                          std::int64_t end) const {
    if (begin < 0 || end < begin || end > entries) return T(NAN);
    const T *const values = data[matrix], *const vector = x[matrix];
    const std::int32_t* const places = indices[matrix];
    T sum = 0;
    for (std::int64_t entry = begin; entry < end; ++entry) {
      const std::int32_t column = places[entry];
      if (column < 0 || column >= columns) return T(NAN);
      sum += values[entry] * vector[column];
    }
    return sum;
  }
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_CSR_MATVEC_H_
