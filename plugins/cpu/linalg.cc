// The handlers of dense and sparse linear algebra. One file, as XLA's header takes seconds to read.

#include <cstdint>

#include "plugins/cpu/factorizations.h"
#include "plugins/cpu/workers.h"
#include "plugins/kernels/cholesky_update_ffi.h"
#include "plugins/kernels/csr_matvec_ffi.h"
#include "plugins/kernels/factorizations_ffi.h"
#include "plugins/kernels/lu_pivots_ffi.h"
#include "plugins/runtime/registry.h"

namespace jaxlib_kernels {
namespace {

auto BindOnPool() { return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>(); }

template <typename Work, typename... Arguments>
void ForEach(ffi::ThreadPool pool, const Work& work, double cost, Arguments... arguments) {
  Workers(pool).ForEachRange(work.count, cost, [&](std::int64_t begin, std::int64_t end) {
    const Work local = work;  // No store can change this copy, so it stays in registers.
    for (std::int64_t i = begin; i < end; ++i) local(i, arguments...);
  });
}

ffi::Error LuPivotsHandler(ffi::ThreadPool pool, Indices pivots,
                           ffi::Result<Indices> permutations) {
  const LuPivotsToPermutation work = DescribeLuPivots(pivots, *permutations);
  ForEach(pool, work, 2.0 * work.size);
  for (std::int64_t i = 0; work.size > 0 && i < work.count; ++i) {
    Expect(work.permutations[i * work.size] != work.kNoRow,
           "lu_pivots_to_permutation: a pivot is outside [0, size); pivots count from zero");
  }
  return ffi::Error::Success();
}

JAXLIB_BUILDER_HANDLER("lu_pivots_to_permutation", "cpu", LuPivotsHandler,
                       BindOnPool().Arg<Indices>().Ret<Indices>());

ffi::Error CholeskyUpdateHandler(ffi::ThreadPool pool, Floats r, Floats w,
                                 ffi::Result<Floats> updated) {
  return WithFloatType(r, [&](auto zero) {
    const auto work = DescribeCholeskyUpdate<decltype(zero)>(r, w, *updated);
    ForEach(pool, work, work.size * (20 + work.size / 2.0), Alone{});
  });
}

JAXLIB_BUILDER_HANDLER("cholesky_update", "cpu", CholeskyUpdateHandler,
                       BindOnPool().Arg<Floats>().Arg<Floats>().Ret<Floats>());

ffi::Error LuHandler(ffi::ThreadPool pool, Floats a, ffi::Result<Floats> factors,
                     ffi::Result<Indices> pivots, ffi::Result<Indices> permutations) {
  return WithFloatType(a, [&](auto zero) {
    Solve(Workers(pool), DescribeLu<decltype(zero)>(a, *factors, *pivots, *permutations));
  });
}

JAXLIB_BUILDER_HANDLER("lu", "cpu", LuHandler,
                       BindOnPool().Arg<Floats>().Ret<Floats>().Ret<Indices>().Ret<Indices>());

ffi::Error EighHandler(ffi::ThreadPool pool, Floats a, ffi::Result<Floats> values,
                       ffi::Result<Floats> vectors) {
  return WithFloatType(a, [&](auto zero) {
    Solve(Workers(pool), DescribeEigh<decltype(zero)>(a, *values, *vectors));
  });
}

JAXLIB_BUILDER_HANDLER("eigh", "cpu", EighHandler,
                       BindOnPool().Arg<Floats>().Ret<Floats>().Ret<Floats>());

ffi::Error CsrMatvecHandler(ffi::ThreadPool pool, Floats data, Indices indices, Indices indptr,
                            Floats x, ffi::Result<Floats> y) {
  return WithFloatType(data, [&](auto zero) {
    const auto work = DescribeCsrMatvec<decltype(zero)>(data, indices, indptr, x, *y);
    ForEach(pool, work, 3 + work.entries / (work.rows + 1.0));
  });
}

JAXLIB_BUILDER_HANDLER(
    "csr_matvec", "cpu", CsrMatvecHandler,
    BindOnPool().Arg<Floats>().Arg<Indices>().Arg<Indices>().Arg<Floats>().Ret<Floats>());

}  // namespace
}  // namespace jaxlib_kernels
