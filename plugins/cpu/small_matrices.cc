#include "plugins/cpu/small_matrices.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "plugins/kernels/small_eigh.h"
#include "plugins/kernels/small_lu.h"
#include "plugins/runtime/simd.h"

namespace jaxlib_kernels {
namespace {

// Each of these solves `count` matrices from `first` on, in a lane each, and returns the lanes
// whose answers are of no use.

template <typename V, typename T>
JAXLIB_BUILDER_INLINE MaskOf<V> LuInLanes(const Lu<T>& work, int rows, int columns,
                                          std::int64_t first, int count) {
  using Rows = Lanes<std::int32_t, kLanesIn<V>>;
  const int size = rows * columns, swaps = std::min(rows, columns);
  V a[kSmall * kSmall], pivots[kSmall], permutation[kSmall];
  LaneCopier<V>(count, size).Load(work.matrices + first * size, a);
  const MaskOf<V> not_finite = NotFinite(a, size);
  SmallLu(rows, columns, a, pivots, permutation);
  LaneCopier<V>(count, size).Store(a, work.factors + first * size);
  LaneCopier<Rows>(count, swaps).Store(pivots, work.pivots + first * swaps);
  LaneCopier<Rows>(count, rows).Store(permutation, work.permutations + first * rows);
  return not_finite;
}

template <typename V, typename T>
JAXLIB_BUILDER_INLINE MaskOf<V> SolveInLanes(const Lu<T>& work, std::int64_t first, int count) {
  // With constant sizes the loops unroll, and the matrix stays in registers.
  if (work.rows == 4 && work.columns == 4) return LuInLanes<V>(work, 4, 4, first, count);
  return LuInLanes<V>(work, work.rows, work.columns, first, count);
}

template <typename V, typename T>
JAXLIB_BUILDER_INLINE MaskOf<V> SolveInLanes(const Eigh<T>& work, std::int64_t first, int count) {
  const int n = work.size;
  V a[kSmall * kSmall], values[kSmall], vectors[kSmall * kSmall], scratch[kSmall];
  LaneCopier<V>(count, n * n).Load(work.matrices + first * n * n, a);
  const MaskOf<V> not_finite = NotFinite(a, n * n);
  const MaskOf<V> failed = SmallEigh<V>(n, a, values, vectors, scratch).Solve();
  LaneCopier<V>(count, n).Store(values, work.values + first * n);
  LaneCopier<V>(count, n * n).Store(vectors, work.vectors + first * n * n);
  return not_finite | failed;
}

template <int kLanes, typename T, template <typename> class Work>
JAXLIB_BUILDER_INLINE void SolveRange(const Work<T>& work, std::int64_t first, std::int64_t stop,
                                      const Fallback& fallback) {
  for (; first < stop; first += kLanes) {
    const int count = std::min<std::int64_t>(kLanes, stop - first);
    const auto unsolved = SolveInLanes<Lanes<T, kLanes>>(work, first, count);
    if (!Any(unsolved)) continue;
    for (int lane = 0; lane < count; ++lane) {
      if (unsolved[lane]) fallback(first + lane);
    }
  }
}

// `cost` is roughly the nanoseconds that a block takes.
template <typename T, template <typename> class Work>
void SolveInBlocks(const Workers& workers, const Work<T>& work, double cost,
                   const Fallback& fallback) {
  constexpr int kBlock = 64 / sizeof(T);  // Whole vectors, for every instruction set.
  const auto solve = [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t first = begin * kBlock, stop = std::min(end * kBlock, work.count);
    jaxlib_builder::WithBestSimd([&](auto bytes) {
      // A 4x4 eigh mostly waits for square roots, so several registers overlap their waits.
      if constexpr (std::is_same_v<Work<T>, Eigh<T>>) {
        if (bytes < 64 && work.size == 4 && work.count >= kBlock) {
          return SolveRange<kBlock>(work, first, stop, fallback);
        }
      }
      SolveRange<bytes / sizeof(T)>(work, first, stop, fallback);
    });
  };
  workers.ForEachRange((work.count + kBlock - 1) / kBlock, cost, solve);
}

}  // namespace

template <typename T>
void SolveSmall(const Workers& workers, const Lu<T>& work, const Fallback& fallback) {
  SolveInBlocks(workers, work, work.rows * work.columns * (4.0 + work.swaps()), fallback);
}

template <typename T>
void SolveSmall(const Workers& workers, const Eigh<T>& work, const Fallback& fallback) {
  SolveInBlocks(workers, work, work.size * work.size * 80.0, fallback);
}

template void SolveSmall(const Workers&, const Lu<float>&, const Fallback&);
template void SolveSmall(const Workers&, const Lu<double>&, const Fallback&);
template void SolveSmall(const Workers&, const Eigh<float>&, const Fallback&);
template void SolveSmall(const Workers&, const Eigh<double>&, const Fallback&);

}  // namespace jaxlib_kernels
