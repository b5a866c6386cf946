// Gaussian elimination with partial pivoting, on one small finite matrix in each SIMD lane.

#ifndef PLUGINS_KERNELS_SMALL_LU_H_
#define PLUGINS_KERNELS_SMALL_LU_H_

#include "plugins/kernels/lanes.h"

namespace jaxlib_kernels {

// Factors the row-major `a` in place. As in LAPACK, the first of equal candidates is the pivot,
// and a column of zeros is left as it is. Row numbers are floats, so that masks need no conversion.
template <typename V>
JAXLIB_BUILDER_INLINE void SmallLu(int rows, int columns, V* a, V* pivots, V* permutation) {
  for (int i = 0; i < rows; ++i) permutation[i] = All<V>(i);
  for (int k = 0; k < std::min(rows, columns); ++k) {
    V* const top = a + k * columns;
    V largest = Abs(top[k]), pivot = All<V>(k);
    for (int i = k + 1; i < rows; ++i) {
      const V candidate = Abs(a[i * columns + k]);
      pivot = candidate > largest ? All<V>(i) : pivot;
      largest = Max(candidate, largest);
    }
    pivots[k] = pivot;
    for (int i = k + 1; i < rows; ++i) {
      const auto chosen = pivot == All<V>(i);
      if (columns > 8 && !Any(chosen)) continue;  // A short row costs less than a wrong guess.
      SwapWhere(chosen, permutation[k], permutation[i]);
      for (int j = 0; j < columns; ++j) SwapWhere(chosen, top[j], a[i * columns + j]);
    }
    const V divisor = largest == 0 ? All<V>(1) : top[k];
    for (int i = k + 1; i < rows; ++i) {
      V* const row = a + i * columns;
      const V multiplier = row[k] /= divisor;
      for (int j = k + 1; j < columns; ++j) row[j] -= multiplier * top[j];
    }
  }
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_SMALL_LU_H_
