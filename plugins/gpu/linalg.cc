// The handlers of dense and sparse linear algebra. One file, as XLA's header takes seconds to read.

#include <cstddef>
#include <stdexcept>
#include <string>

#include "plugins/gpu/factorizations.h"
#include "plugins/gpu/launch.h"
#include "plugins/kernels/cholesky_update_ffi.h"
#include "plugins/kernels/csr_matvec_ffi.h"
#include "plugins/kernels/factorizations_ffi.h"
#include "plugins/kernels/lu_pivots_ffi.h"
#include "plugins/runtime/gpu_handler.h"

namespace jaxlib_kernels {
namespace {

void ThrowIfFailed(gpu::Status status) {
  if (status != gpu::kSuccess) throw std::runtime_error(gpu::AsError(status).message());
}

// XLA takes the memory back as the handler returns, but reuses it only further down the stream.
Device DeviceOf(gpu::Stream stream, ffi::ScratchAllocator& scratch) {
  const auto allocate = [&scratch](std::size_t bytes) {
    if (const auto memory = scratch.Allocate(bytes)) return *memory;
    throw std::runtime_error("Out of GPU memory for a workspace of " + std::to_string(bytes) +
                             " bytes.");
  };
  return {stream, allocate, ThrowIfFailed};
}

auto BindWithScratch() { return gpu::BindOnStream().Ctx<ffi::ScratchAllocator>(); }

ffi::Error LuPivotsHandler(gpu::Stream stream, Indices pivots, ffi::Result<Indices> permutations) {
  return gpu::AsError(Launch(stream, DescribeLuPivots(pivots, *permutations)));
}

JAXLIB_BUILDER_HANDLER("lu_pivots_to_permutation", gpu::kPlatform, LuPivotsHandler,
                       gpu::BindOnStream().Arg<Indices>().Ret<Indices>());

ffi::Error CholeskyUpdateHandler(gpu::Stream stream, Floats r, Floats w,
                                 ffi::Result<Floats> updated) {
  return WithFloatType(r, [&](auto zero) {
    ThrowIfFailed(LaunchInTeams(stream, DescribeCholeskyUpdate<decltype(zero)>(r, w, *updated)));
  });
}

JAXLIB_BUILDER_HANDLER("cholesky_update", gpu::kPlatform, CholeskyUpdateHandler,
                       gpu::BindOnStream().Arg<Floats>().Arg<Floats>().Ret<Floats>());

ffi::Error LuHandler(gpu::Stream stream, ffi::ScratchAllocator scratch, Floats a,
                     ffi::Result<Floats> factors, ffi::Result<Indices> pivots,
                     ffi::Result<Indices> permutations) {
  return WithFloatType(a, [&](auto zero) {
    Solve(DeviceOf(stream, scratch),
          DescribeLu<decltype(zero)>(a, *factors, *pivots, *permutations));
  });
}

JAXLIB_BUILDER_HANDLER("lu", gpu::kPlatform, LuHandler,
                       BindWithScratch().Arg<Floats>().Ret<Floats>().Ret<Indices>().Ret<Indices>());

ffi::Error EighHandler(gpu::Stream stream, ffi::ScratchAllocator scratch, Floats a,
                       ffi::Result<Floats> values, ffi::Result<Floats> vectors) {
  return WithFloatType(a, [&](auto zero) {
    Solve(DeviceOf(stream, scratch), DescribeEigh<decltype(zero)>(a, *values, *vectors));
  });
}

JAXLIB_BUILDER_HANDLER("eigh", gpu::kPlatform, EighHandler,
                       BindWithScratch().Arg<Floats>().Ret<Floats>().Ret<Floats>());

ffi::Error CsrMatvecHandler(gpu::Stream stream, Floats data, Indices indices, Indices indptr,
                            Floats x, ffi::Result<Floats> y) {
  return WithFloatType(data, [&](auto zero) {
    ThrowIfFailed(Launch(stream, DescribeCsrMatvec<decltype(zero)>(data, indices, indptr, x, *y)));
  });
}

JAXLIB_BUILDER_HANDLER(
    "csr_matvec", gpu::kPlatform, CsrMatvecHandler,
    gpu::BindOnStream().Arg<Floats>().Arg<Indices>().Arg<Indices>().Arg<Floats>().Ret<Floats>());

}  // namespace
}  // namespace jaxlib_kernels
