// Checks XLA's buffers and describes them as an LuPivotsToPermutation, for every backend.

#ifndef PLUGINS_KERNELS_LU_PIVOTS_FFI_H_
#define PLUGINS_KERNELS_LU_PIVOTS_FFI_H_

#include <cstddef>
#include <cstdint>

#include "plugins/kernels/lu_pivots.h"
#include "xla/ffi/api/ffi.h"

namespace jaxlib_kernels {

namespace ffi = xla::ffi;

using Rows = ffi::Buffer<ffi::S32>;

inline ffi::ErrorOr<LuPivotsToPermutation> DescribeLuPivots(Rows pivots, Rows permutations) {
  const auto in = pivots.dimensions(), out = permutations.dimensions();
  bool fits = in.size() > 0 && in.size() == out.size() && in.back() <= out.back();
  std::int64_t count = 1;
  for (std::size_t axis = 0; fits && axis + 1 < in.size(); ++axis) {
    fits = in[axis] == out[axis];
    count *= in[axis];
  }
  if (!fits) {
    return ffi::Unexpected(ffi::Error::InvalidArgument(
        "lu_pivots_to_permutation: expected shapes [..., k] and [..., size] with k <= size"));
  }
  return LuPivotsToPermutation{count, in.back(), out.back(), pivots.typed_data(),
                               permutations.typed_data()};
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_LU_PIVOTS_FFI_H_
