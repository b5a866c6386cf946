// LU and eigh on the CPU for matrices that fit in a core's cache. Unlike SciPy's LAPACK, this code
// starts no threads of its own, so a batch can be spread over XLA's.

#ifndef PLUGINS_CPU_MEDIUM_MATRICES_H_
#define PLUGINS_CPU_MEDIUM_MATRICES_H_

#include "plugins/cpu/small_matrices.h"
#include "plugins/cpu/workers.h"
#include "plugins/kernels/factorizations.h"

namespace jaxlib_kernels {

// The most rows or columns that a medium matrix has.
inline constexpr int kMedium = 512;

template <typename T>
void SolveMedium(const Workers& workers, const Lu<T>& work);

// Leaves each matrix that is not finite, or is very badly scaled, to `fallback`.
template <typename T>
void SolveMedium(const Workers& workers, const Eigh<T>& work, const Fallback& fallback);

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_MEDIUM_MATRICES_H_
