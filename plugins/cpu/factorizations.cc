#include "plugins/cpu/factorizations.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <mutex>

#include "plugins/cpu/lapack.h"
#include "plugins/cpu/medium_matrices.h"
#include "plugins/cpu/small_matrices.h"

namespace jaxlib_kernels {
namespace {

// Above this many rows, our own eigh has too small a lead over LAPACK to pass MKL by.
constexpr int kEighBesideMkl = 128;

template <typename T>
bool AllFinite(const T* values, std::int64_t count) {
  int others = 0;  // Without an early exit, the loop vectorises.
  for (std::int64_t i = 0; i < count; ++i) others |= !IsFinite(values[i]);
  return !others;
}

// Calls `visit(row, column)` for each element, in tiles that stay in cache when transposed.
template <typename Visit>
void ForEachElement(std::int64_t rows, std::int64_t columns, Visit visit) {
  constexpr std::int64_t kTile = 8;
  std::int64_t top = 0;
  for (; top + kTile <= rows; top += kTile) {
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = 0; row < kTile; ++row) visit(top + row, column);
    }
  }
  for (; top < rows; ++top) {
    for (std::int64_t column = 0; column < columns; ++column) visit(top, column);
  }
}

template <typename T>
void TransposeMatrix(std::int64_t rows, std::int64_t columns, const T* from, T* to) {
  ForEachElement(rows, columns, [=](auto i, auto j) { to[j * rows + i] = from[i * columns + j]; });
}

// Each of these solves matrix `i`, with room for a matrix in `scratch`.

template <typename T>
void SolveByLapack(const Lapack<T>& lapack, const Lu<T>& work, std::int64_t i, T* scratch) {
  const std::int64_t m = work.rows, n = work.columns;
  TransposeMatrix(m, n, work.matrices + i * m * n, scratch);
  lapack.getrf(m, n, scratch, work.pivots + i * work.swaps());
  TransposeMatrix(n, m, scratch, work.factors + i * m * n);
  work.Permute()(i);
}

template <typename T>
void SolveByLapack(const Lapack<T>& lapack, const Eigh<T>& work, std::int64_t i, T* scratch) {
  const std::int64_t n = work.size;
  const T* a = work.matrices + i * n * n;
  T *values = work.values + i * n, *vectors = work.vectors + i * n * n;
  ForEachElement(n, n,
                 [=](auto r, auto c) { scratch[c * n + r] = Mean(a[r * n + c], a[c * n + r]); });
  // LAPACK gives finite eigenvalues for some matrices with a NaN, such as [[NaN, 1], [1, 1]].
  if (lapack.syevd(n, scratch, values) && (AllFinite(a, n * n) || !AllFinite(values, n))) {
    return TransposeMatrix(n, n, scratch, vectors);
  }
  std::fill_n(values, n, T(NAN));
  std::fill_n(vectors, n * n, T(NAN));
}

// In both functions below, a matrix with a NaN or an infinity goes to SciPy's LAPACK, so that
// its answer does not depend on whether MKL is installed.

template <typename T, template <typename> class Work>
Fallback ByScipy(const Work<T>& work, std::int64_t size) {
  return [&work, size](std::int64_t i) {
    // SciPy's OpenBLAS starts threads for all but the smallest matrices, and no thread can opt out.
    static std::mutex one_at_a_time;
    std::unique_lock lock(one_at_a_time, std::defer_lock);
    if (size > 32 * 32) lock.lock();
    SolveByLapack(Scipy<T>(), work, i, std::unique_ptr<T[]>(new T[size]).get());
  };
}

template <typename T, template <typename> class Work>
void SolveLarge(const Workers& workers, const Work<T>& work, std::int64_t size) {
  // Threads go to the batch or to each matrix, never both. Only MKL can be told which.
  const bool across_batch = Mkl<T>(true) && work.count >= workers.threads();
  const Lapack<T>* const mkl = Mkl<T>(/*threaded=*/!across_batch);
  const auto solve = [&](std::int64_t begin, std::int64_t end) {
    const std::unique_ptr<T[]> scratch(new T[size]);
    for (std::int64_t i = begin; i < end; ++i) {
      const bool use_mkl = mkl && AllFinite(work.matrices + i * size, size);
      SolveByLapack(use_mkl ? *mkl : Scipy<T>(), work, i, scratch.get());
    }
  };
  workers.ForEachRange(work.count, across_batch ? size * 10.0 : 0, solve);
}

}  // namespace

template <typename T>
void Solve(const Workers& workers, const Lu<T>& work) {
  const std::int64_t size = work.rows * work.columns, longer = std::max(work.rows, work.columns);
  if (size == 0) {
    for (std::int64_t i = 0; work.rows > 0 && i < work.count; ++i) work.Permute()(i);
  } else if (longer <= kSmall) {
    SolveSmall(workers, work, ByScipy(work, size));
  } else if (longer <= kMedium) {
    SolveMedium(workers, work);
  } else {
    SolveLarge(workers, work, size);
  }
}

template <typename T>
void Solve(const Workers& workers, const Eigh<T>& work) {
  const std::int64_t size = work.size * work.size;
  if (work.size <= kSmall) {
    SolveSmall(workers, work, ByScipy(work, size));
  } else if (work.size <= (Mkl<T>(true) ? kEighBesideMkl : kMedium)) {
    SolveMedium(workers, work, ByScipy(work, size));
  } else {
    SolveLarge(workers, work, size);
  }
}

template void Solve(const Workers&, const Lu<float>&);
template void Solve(const Workers&, const Lu<double>&);
template void Solve(const Workers&, const Eigh<float>&);
template void Solve(const Workers&, const Eigh<double>&);

}  // namespace jaxlib_kernels
