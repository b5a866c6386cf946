// Checks XLA's buffers and describes them as a CsrMatvec, for every backend.

#ifndef PLUGINS_KERNELS_CSR_MATVEC_FFI_H_
#define PLUGINS_KERNELS_CSR_MATVEC_FFI_H_

#include <cstdint>

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/csr_matvec.h"

namespace jaxlib_kernels {

// Each operand has a vector for every product, or a single one that they share.
template <typename T>
CsrMatvec<T> DescribeCsrMatvec(Floats data, Indices indices, Indices indptr, Floats x, Floats y) {
  const Batch products = Vectors(y);
  const std::int64_t rows = products.columns, entries = Vectors(data).columns;
  const std::int64_t columns = Vectors(x).columns;
  const auto stride = [&](Batch operand, std::int64_t length) {
    Expect(
        (operand.count == 1 && operand.columns == length) || operand.Is(products.leading, length),
        "csr_matvec: expected shapes [..., nnz], [..., nnz], [..., m + 1], [..., n] and [..., m]");
    return operand.count == 1 ? 0 : length;
  };
  return {products.count * rows,
          rows,
          columns,
          entries,
          {Data<T>(data), stride(Vectors(data), entries)},
          {indices.typed_data(), stride(Vectors(indices), entries)},
          {indptr.typed_data(), stride(Vectors(indptr), rows + 1)},
          {Data<T>(x), stride(Vectors(x), columns)},
          Data<T>(y)};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_CSR_MATVEC_FFI_H_
