#include "plugins/cpu/medium_matrices.h"

#include <cstdint>

#include "plugins/cpu/medium_eigh.h"
#include "plugins/cpu/medium_lu.h"
#include "plugins/runtime/simd.h"

namespace jaxlib_kernels {

template <typename T>
void SolveMedium(const Workers& workers, const Lu<T>& work) {
  const double cost = work.rows * work.columns * (3 + work.swaps() / 64.0);
  workers.ForEachRange(work.count, cost, [&](std::int64_t begin, std::int64_t end) {
    jaxlib_builder::WithBestSimd([&](auto bytes) {
      MediumLu<T, decltype(bytes)::value> lu(work);
      for (std::int64_t i = begin; i < end; ++i) lu.Solve(i);
    });
  });
}

template <typename T>
void SolveMedium(const Workers& workers, const Eigh<T>& work, const Fallback& fallback) {
  const std::int64_t n = work.size;
  // Threads that the batch leaves idle share the strips of one matrix.
  const double strip_cost = work.count < workers.threads() ? n * n * 2.0 : 0;
  workers.ForEachRange(work.count, n * n * 40.0, [&](std::int64_t begin, std::int64_t end) {
    MediumEigh<T> eigh(n);
    for (std::int64_t i = begin; i < end; ++i) {
      const bool solved = jaxlib_builder::WithBestSimd(
          [&](auto) { return eigh.FindValues(work.matrices + i * n * n, work.values + i * n); });
      if (!solved) {
        fallback(i);
        continue;
      }
      workers.ForEachRange(eigh.strips(), strip_cost, [&](int first, int last) {
        jaxlib_builder::WithBestSimd([&](auto) {
          for (int s = first; s < last; ++s) eigh.FindVectors(s, work.vectors + i * n * n);
        });
      });
    }
  });
}

template void SolveMedium(const Workers&, const Lu<float>&);
template void SolveMedium(const Workers&, const Lu<double>&);
template void SolveMedium(const Workers&, const Eigh<float>&, const Fallback&);
template void SolveMedium(const Workers&, const Eigh<double>&, const Fallback&);

}  // namespace jaxlib_kernels
