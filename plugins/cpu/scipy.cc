#include "plugins/cpu/lapack.h"
#include "plugins/cpu/scipy_stubs.h"

namespace jaxlib_kernels {

template <>
const Lapack<float>& Scipy() {
  static constexpr Lapack<float> kLapack{Getrf<float, int, scipy::sgetrf>,
                                         Syevd<float, int, scipy::ssyevd>};
  return kLapack;
}

template <>
const Lapack<double>& Scipy() {
  static constexpr Lapack<double> kLapack{Getrf<double, int, scipy::dgetrf>,
                                          Syevd<double, int, scipy::dsyevd>};
  return kLapack;
}

}  // namespace jaxlib_kernels
