// Checks XLA's buffers and describes them as a CsrMatvec, for every backend.

#ifndef PLUGINS_KERNELS_CSR_MATVEC_FFI_H_
#define PLUGINS_KERNELS_CSR_MATVEC_FFI_H_

#include <cstdint>

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/csr_matvec.h"

namespace jaxlib_kernels {

template <typename T>
CsrMatvec<T> DescribeCsrMatvec(Floats data, Indices indices, Indices indptr, Floats x, Floats y) {
  const Batch products = Vectors(y);
  const std::int64_t rows = products.columns, entries = Vectors(data).columns;
  const std::int64_t columns = Vectors(x).columns;
  const auto shared = [&](auto* first, Batch operand, std::int64_t length) {
    constexpr const char* kFault =
        "csr_matvec: expected shapes [..., nnz], [..., nnz], [..., m + 1], [..., n] and [..., m]";
    Expect(operand.columns == length, kFault);
    return Shared(first, operand.leading, products.leading, length, kFault);
  };
  return {products.count * rows,
          rows,
          columns,
          entries,
          shared(Data<T>(data), Vectors(data), entries),
          shared(indices.typed_data(), Vectors(indices), entries),
          shared(indptr.typed_data(), Vectors(indptr), rows + 1),
          shared(Data<T>(x), Vectors(x), columns),
          Data<T>(y)};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_CSR_MATVEC_FFI_H_
