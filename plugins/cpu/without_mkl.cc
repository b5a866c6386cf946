// Takes the place of mkl.cc under --disable_mkl_dnn.

#include "plugins/cpu/lapack.h"

namespace jaxlib_kernels {

template <typename T>
const Lapack<T>* Mkl(bool) {
  return nullptr;
}

template const Lapack<float>* Mkl(bool);
template const Lapack<double>* Mkl(bool);

}  // namespace jaxlib_kernels
