// The `_64` routines take 64-bit integers whatever MKL_INTERFACE_LAYER says.

#include <stdexcept>

#include "plugins/cpu/lapack.h"
#include "plugins/cpu/mkl_stubs.h"

namespace jaxlib_kernels {
namespace {

bool IsInstalled() {
  static const bool installed = [] {
    try {
      mkl::library.Load();
      return true;
    } catch (const std::runtime_error&) {
      return false;  // build_info() gives the reason.
    }
  }();
  return installed;
}

// Calls `function` with MKL kept to the calling thread.
template <auto function, typename... Arguments>
auto Serially(Arguments... arguments) {
  struct Restore {
    int threads;
    ~Restore() { mkl::MKL_Set_Num_Threads_Local(threads); }
  } restore{mkl::MKL_Set_Num_Threads_Local(1)};
  return function(arguments...);
}

template <typename T, const auto& getrf, const auto& syevd>
const Lapack<T>* Choose(bool threaded) {
  static constexpr Lapack<T> kThreaded{Getrf<T, MKL_INT64, getrf>, Syevd<T, MKL_INT64, syevd>};
  static constexpr Lapack<T> kSerial{Serially<kThreaded.getrf>, Serially<kThreaded.syevd>};
  if (!IsInstalled()) return nullptr;
  return threaded ? &kThreaded : &kSerial;
}

}  // namespace

template <>
const Lapack<float>* Mkl(bool threaded) {
  return Choose<float, mkl::sgetrf_64, mkl::ssyevd_64>(threaded);
}

template <>
const Lapack<double>* Mkl(bool threaded) {
  return Choose<double, mkl::dgetrf_64, mkl::dsyevd_64>(threaded);
}

}  // namespace jaxlib_kernels
