// Checks XLA's buffers and describes them as an LuPivotsToPermutation, for every backend.

#ifndef PLUGINS_KERNELS_LU_PIVOTS_FFI_H_
#define PLUGINS_KERNELS_LU_PIVOTS_FFI_H_

#include "plugins/kernels/buffers.h"
#include "plugins/kernels/lu_pivots.h"

namespace jaxlib_kernels {

inline LuPivotsToPermutation DescribeLuPivots(Indices pivots, Indices permutations) {
  const Batch in = Vectors(pivots), out = Vectors(permutations);
  Expect(Equal(in.leading, out.leading) && in.columns <= out.columns,
         "lu_pivots_to_permutation: expected shapes [..., k] and [..., size] with k <= size");
  return {in.count, in.columns, out.columns, pivots.typed_data(), permutations.typed_data()};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_LU_PIVOTS_FFI_H_
