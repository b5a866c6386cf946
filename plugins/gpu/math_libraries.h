// Checked calls to the vendor's BLAS and solver, and handles for them.

#ifndef PLUGINS_GPU_MATH_LIBRARIES_H_
#define PLUGINS_GPU_MATH_LIBRARIES_H_

#include <stdexcept>
#include <string>
#include <type_traits>

#include "plugins/gpu/handle_pool.h"

#if defined(JAXLIB_BUILDER_CUDA)
#include "plugins/gpu/cublas_stubs.h"
#include "plugins/gpu/cusolver_stubs.h"
#else
#include "plugins/gpu/hipblas_stubs.h"
#include "plugins/gpu/hipsolver_stubs.h"
#endif

namespace jaxlib_kernels {

// Calls a stub. In all four libraries, success is zero.
template <typename Stub, typename... Arguments>
void Call(const Stub& stub, const Arguments&... arguments) {
  if (const int status = stub(arguments...)) {
    throw std::runtime_error(std::string(stub.symbol()) + " failed with status " +
                             std::to_string(status) + ".");
  }
}

// Chooses between the S and the D form of a routine.
template <typename T, typename ForFloat, typename ForDouble>
const auto& ForType(const ForFloat& for_float, const ForDouble& for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

template <typename H, const auto& create, const auto& set_stream>
struct Library {
  using Handle = H;

  static Handle Create(jaxlib_builder::gpu::Stream stream) {
    Handle handle;
    Call(create, &handle);
    Call(set_stream, handle, stream);
    return handle;
  }
};

using Blas = Borrowed<Library<BlasHandle, blas::Create, blas::SetStream>>;
using Solver = Borrowed<Library<SolverHandle, solver::Create, solver::SetStream>>;

// Owns a library's object, such as a set of options, until the end of the scope.
template <typename Pointer, const auto& create, const auto& destroy>
class Scoped {
 public:
  Scoped() : destroy_(destroy) { Call(create, &pointer_); }
  Scoped(const Scoped&) = delete;
  ~Scoped() { destroy_(pointer_); }

  operator Pointer() const { return pointer_; }

 private:
  // The symbol is looked up early, since a destructor must not throw.
  decltype(destroy(Pointer{})) (*destroy_)(Pointer);
  Pointer pointer_;
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_GPU_MATH_LIBRARIES_H_
