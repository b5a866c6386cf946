// LU and eigh on the CPU: small matrices several at a time in SIMD lanes, the others by LAPACK.

#ifndef PLUGINS_CPU_FACTORIZATIONS_H_
#define PLUGINS_CPU_FACTORIZATIONS_H_

#include "plugins/cpu/workers.h"
#include "plugins/kernels/factorizations.h"

namespace jaxlib_kernels {

template <typename T>
void Solve(const Workers& workers, const Lu<T>& work);

template <typename T>
void Solve(const Workers& workers, const Eigh<T>& work);

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_FACTORIZATIONS_H_
