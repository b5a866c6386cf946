// Checks XLA's buffers and describes them as an Lu or an Eigh, for every backend.

#ifndef PLUGINS_KERNELS_FACTORIZATIONS_FFI_H_
#define PLUGINS_KERNELS_FACTORIZATIONS_FFI_H_

#include <algorithm>
#include <cstdint>

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/factorizations.h"

namespace jaxlib_kernels {

template <typename T>
Lu<T> DescribeLu(Floats a, Floats factors, Indices pivots, Indices permutations) {
  const auto [batch, count, m, n] = Matrices(a);
  Expect(Matrices(factors).Is(batch, m, n) && Vectors(pivots).Is(batch, std::min(m, n)) &&
             Vectors(permutations).Is(batch, m),
         "lu: expected shapes [..., m, n], [..., m, n], [..., min(m, n)] and [..., m]");
  Expect(m * n <= INT32_MAX, "lu: a matrix may have at most 2**31 - 1 elements");
  return {
      count, m, n, Data<T>(a), Data<T>(factors), pivots.typed_data(), permutations.typed_data()};
}

template <typename T>
Eigh<T> DescribeEigh(Floats a, Floats values, Floats vectors) {
  const auto [batch, count, rows, n] = Matrices(a);
  Expect(rows == n && Vectors(values).Is(batch, n) && Matrices(vectors).Is(batch, n, n),
         "eigh: expected shapes [..., n, n], [..., n] and [..., n, n]");
  // The workspace, 2n^2 + 6n + 1 elements, is counted in an int32.
  Expect(n <= 32766, "eigh: a matrix may have at most 32766 rows");
  return {n == 0 ? 0 : count, n, Data<T>(a), Data<T>(values), Data<T>(vectors)};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_FACTORIZATIONS_FFI_H_
