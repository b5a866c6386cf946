// Takes the place of factorizations.cc where ROCm has no hipBLAS and hipSOLVER headers.

#include <stdexcept>
#include <string>

#include "plugins/gpu/factorizations.h"

namespace jaxlib_kernels {
namespace {

[[noreturn]] void Unavailable(const std::string& function) {
  throw std::runtime_error(function +
                           " is unavailable: this wheel was built without hipBLAS and hipSOLVER. "
                           "Install their headers and build it again.");
}

}  // namespace

template <typename T>
void Solve(const Device&, const Lu<T>&) {
  Unavailable("blas.lu");
}

template <typename T>
void Solve(const Device&, const Eigh<T>&) {
  Unavailable("solver.eigh");
}

template void Solve(const Device&, const Lu<float>&);
template void Solve(const Device&, const Lu<double>&);
template void Solve(const Device&, const Eigh<float>&);
template void Solve(const Device&, const Eigh<double>&);

}  // namespace jaxlib_kernels
