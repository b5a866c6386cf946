// Gaussian elimination with partial pivoting, on one small finite matrix in each SIMD lane.

#ifndef PLUGINS_KERNELS_SMALL_LU_H_
#define PLUGINS_KERNELS_SMALL_LU_H_

#include "plugins/kernels/lanes.h"

namespace jaxlib_kernels {

// Factors the row-major `a` in place. As in LAPACK, the first of equal candidates is the pivot,
// and a column of zeros is left as it is. Row numbers are floats, so that masks need no conversion.
template <typename T>
void SmallLu(int rows, int columns, Lanes<T>* a, Lanes<T>* pivots) {
  for (int k = 0; k < rows && k < columns; ++k) {
    Lanes<T>* const top = a + k * columns;
    Lanes<T> largest = Abs(top[k]), pivot = All<T>(k);
    for (int i = k + 1; i < rows; ++i) {
      const Lanes<T> candidate = Abs(a[i * columns + k]);
      pivot = candidate > largest ? All<T>(i) : pivot;
      largest = Max(candidate, largest);
    }
    pivots[k] = pivot;
    for (int i = k + 1; i < rows; ++i) {
      const auto chosen = pivot == All<T>(i);
      for (int j = 0; j < columns; ++j) SwapWhere(chosen, top[j], a[i * columns + j]);
    }
    const Lanes<T> divisor = largest == 0 ? All<T>(1) : top[k];
    for (int i = k + 1; i < rows; ++i) {
      Lanes<T>* const row = a + i * columns;
      const Lanes<T> multiplier = row[k] /= divisor;
      for (int j = k + 1; j < columns; ++j) row[j] -= multiplier * top[j];
    }
  }
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_SMALL_LU_H_
