#include "plugins/cpu/small_matrices.h"

#include <algorithm>
#include <cstdint>

#include "plugins/kernels/small_eigh.h"
#include "plugins/kernels/small_lu.h"

namespace jaxlib_kernels {
namespace {

// Each of these solves `count` matrices from `first` on, in a lane each.

template <typename T>
void SolveInLanes(const Lu<T>& work, std::int64_t first, int count) {
  const int size = work.rows * work.columns, swaps = work.swaps();
  Lanes<T> a[kSmall * kSmall], pivots[kSmall];
  LoadLanes(work.matrices + first * size, count, size, a);
  SmallLu<T>(work.rows, work.columns, a, pivots);
  StoreLanes(a, count, size, work.factors + first * size);
  StoreLanes(pivots, count, swaps, work.pivots + first * swaps);
  for (int lane = 0; lane < count; ++lane) work.Permute()(first + lane);
}

template <typename T>
void SolveInLanes(const Eigh<T>& work, std::int64_t first, int count) {
  const int n = work.size;
  Lanes<T> a[kSmall * kSmall], values[kSmall], vectors[kSmall * kSmall];
  LoadLanes(work.matrices + first * n * n, count, n * n, a);
  SmallEigh<T>(n, a, values, vectors).Solve();
  StoreLanes(values, count, n, work.values + first * n);
  StoreLanes(vectors, count, n * n, work.vectors + first * n * n);
}

template <typename T, template <typename> class Work>
void SolveAll(const Workers& workers, const Work<T>& work, int size, double cost,
              const Fallback& fallback) {
  const std::int64_t groups = (work.count + kLanes<T> - 1) / kLanes<T>;
  workers.ForEachRange(groups, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin * kLanes<T>; first < end * kLanes<T>; first += kLanes<T>) {
      const int count = std::min<std::int64_t>(kLanes<T>, work.count - first);
      SolveInLanes(work, first, count);
      for (std::int64_t i = first; i < first + count; ++i) {
        const T* const matrix = work.matrices + i * size;
        if (!std::all_of(matrix, matrix + size, IsFinite<T>)) fallback(i);
      }
    }
  });
}

}  // namespace

template <typename T>
void SolveSmall(const Workers& workers, const Lu<T>& work, const Fallback& fallback) {
  const int size = work.rows * work.columns;
  SolveAll(workers, work, size, size * 8.0, fallback);
}

template <typename T>
void SolveSmall(const Workers& workers, const Eigh<T>& work, const Fallback& fallback) {
  const int size = work.size * work.size;
  SolveAll(workers, work, size, size * 100.0, fallback);
}

template void SolveSmall(const Workers&, const Lu<float>&, const Fallback&);
template void SolveSmall(const Workers&, const Lu<double>&, const Fallback&);
template void SolveSmall(const Workers&, const Eigh<float>&, const Fallback&);
template void SolveSmall(const Workers&, const Eigh<double>&, const Fallback&);

}  // namespace jaxlib_kernels
