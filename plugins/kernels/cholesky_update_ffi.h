// Checks XLA's buffers and describes them as a CholeskyUpdate, for every backend.

#ifndef PLUGINS_KERNELS_CHOLESKY_UPDATE_FFI_H_
#define PLUGINS_KERNELS_CHOLESKY_UPDATE_FFI_H_

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/cholesky_update.h"

namespace jaxlib_kernels {

template <typename T>
CholeskyUpdate<T> DescribeCholeskyUpdate(Floats r, Floats w, Floats updated) {
  const auto [batch, count, rows, n] = Matrices(r);
  Expect(rows == n && Vectors(w).Is(batch, n) && Matrices(updated).Is(batch, n, n),
         "cholesky_update: expected shapes [..., n, n], [..., n] and [..., n, n]");
  return {n == 0 ? 0 : count, n, Data<T>(r), Data<T>(w), Data<T>(updated)};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_CHOLESKY_UPDATE_FFI_H_
