// LU and eigh of small matrices on the CPU, several at a time in SIMD lanes.

#ifndef PLUGINS_CPU_SMALL_MATRICES_H_
#define PLUGINS_CPU_SMALL_MATRICES_H_

#include <cstdint>
#include <functional>

#include "plugins/cpu/workers.h"
#include "plugins/kernels/factorizations.h"

namespace jaxlib_kernels {

// The most rows or columns that a small matrix has.
inline constexpr int kSmall = 16;

// Solves, in some other way, the matrix with this index in the batch.
using Fallback = std::function<void(std::int64_t index)>;

// Both leave to `fallback` each matrix that has a NaN or an infinity, or does not converge.

template <typename T>
void SolveSmall(const Workers& workers, const Lu<T>& work, const Fallback& fallback);

template <typename T>
void SolveSmall(const Workers& workers, const Eigh<T>& work, const Fallback& fallback);

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_SMALL_MATRICES_H_
