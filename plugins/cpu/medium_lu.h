// Blocked Gaussian elimination with partial pivoting, in Crout's order, on one row-major matrix.

#ifndef PLUGINS_CPU_MEDIUM_LU_H_
#define PLUGINS_CPU_MEDIUM_LU_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "plugins/cpu/padded_matrix.h"
#include "plugins/kernels/factorizations.h"
#include "plugins/runtime/simd.h"

namespace jaxlib_kernels {

// A block is one line wide. As in LAPACK, the first of equal candidates is the pivot, and a column
// of zeros is left as it is. A NaN or an infinity needs no care: no step can make it finite.
template <typename T, int kRegisterBytes>
class MediumLu {
 public:
  explicit MediumLu(const Lu<T>& work)
      : work_(work), m_(work.rows), n_(work.columns), a_(m_ + kTile, n_) {}

  // Factors the matrix with this index in the batch.
  JAXLIB_BUILDER_INLINE void Solve(std::int64_t index) {
    for (int i = 0; i < m_; ++i) {
      a_.Lines(i)[lines_ - 1] = Line{};
      std::copy_n(work_.matrices + (index * m_ + i) * n_, n_, a_[i]);
    }
    a_.Clear(m_, kTile);
    const int swaps = work_.swaps();
    for (int first = 0; first < swaps; first += kWidth) {
      const int line = first / kWidth, end = std::min(first + kWidth, swaps);
      CatchUp(first, m_, line);
      FactorPanel(first, end, work_.pivots + index * swaps);
      for (int right = line + 1; right < lines_; ++right) {
        CatchUp(first, end, right);
        Substitute(first, end, right);
      }
    }
    for (int i = 0; i < m_; ++i) std::copy_n(a_[i], n_, work_.factors + (index * m_ + i) * n_);
    work_.Permute()(index);
  }

 private:
  using Matrix = PaddedMatrix<T>;
  using Line = typename Matrix::Line;
  static constexpr int kWidth = Matrix::kWidth;
  static constexpr int kTile = kRegisterBytes / 8;  // The rows whose lines fill eight registers.

  // Applies all the steps before `first` to one line of the rows [first, end). Most time goes here.
  JAXLIB_BUILDER_INLINE void CatchUp(int first, int end, int line) {
    for (int top = first; first > 0 && top < end; top += kTile) {
      Line sums[kTile];
#pragma GCC unroll 8
      for (int i = 0; i < kTile; ++i) sums[i] = a_.Lines(top + i)[line];
      for (int k = 0; k < first; ++k) {
        const Line upper = a_.Lines(k)[line];
#pragma GCC unroll 8
        for (int i = 0; i < kTile; ++i) sums[i] -= a_[top + i][k] * upper;
      }
#pragma GCC unroll 8
      for (int i = 0; i < kTile; ++i) a_.Lines(top + i)[line] = sums[i];
    }
  }

  // Eliminates the columns [first, end), within their own line, and swaps whole rows.
  JAXLIB_BUILDER_INLINE void FactorPanel(int first, int end, std::int32_t* pivots) {
    const int line = first / kWidth, rows = m_;
    const long stride = a_.Lines(1) - a_.Lines(0);
    Line columns{};
    for (int j = 0; j < kWidth; ++j) columns[j] = first + j;
    for (int k = first; k < end; ++k) {
      const int pivot = pivots[k] = FindPivot(k);
      Line *const top = a_.Lines(k), *const other = a_.Lines(pivot);
      for (int j = 0, lines = lines_; j < lines; ++j) {
        const Line old = top[j];
        top[j] = other[j];
        other[j] = old;
      }
      const Line upper = top[line];
      const T divisor = a_[k][k] == 0 ? 1 : a_[k][k];
      Line* row = top + stride;
      for (int i = k + 1; i < rows; ++i, row += stride) {
        const T multiplier = reinterpret_cast<T*>(row)[k] / divisor;
        const Line kept = columns == T(k) ? multiplier - Line{} : row[line];
        row[line] = columns > T(k) ? row[line] - multiplier * upper : kept;
      }
    }
  }

  JAXLIB_BUILDER_INLINE int FindPivot(int k) const {
    int pivot = k;
    T largest = std::abs(a_[k][k]);
    for (int i = k + 1; i < m_; ++i) {
      const T candidate = std::abs(a_[i][k]);
      if (candidate > largest) largest = candidate, pivot = i;
    }
    return pivot;
  }

  // Applies the steps [first, end) to one line of their own rows, which makes it part of U.
  JAXLIB_BUILDER_INLINE void Substitute(int first, int end, int line) {
    for (int i = first + 1; i < end; ++i) {
      Line sum = a_.Lines(i)[line];
      for (int k = first; k < i; ++k) sum -= a_[i][k] * a_.Lines(k)[line];
      a_.Lines(i)[line] = sum;
    }
  }

  const Lu<T> work_;
  const int m_, n_, lines_ = Matrix::LinesFor(n_);
  const Matrix a_;  // Its spare rows take what a tile writes below the last row.
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_MEDIUM_LU_H_
