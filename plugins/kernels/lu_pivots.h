// Turns the row swaps of an LU factorisation into the permutation that they amount to.

#ifndef PLUGINS_KERNELS_LU_PIVOTS_H_
#define PLUGINS_KERNELS_LU_PIVOTS_H_

#include <cstdint>

#include "plugins/runtime/host_device.h"

namespace jaxlib_kernels {

// A batch of `count` pivot lists, with swaps <= size. Calling it with an index converts that list.
struct LuPivotsToPermutation {
  // Fills the permutation of a list with a pivot out of range. NumPy would take -1 for a row.
  static constexpr std::int32_t kNoRow = INT32_MIN;

  std::int64_t count, swaps, size;
  const std::int32_t* pivots;
  std::int32_t* permutations;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    std::int32_t* rows = permutations + i * size;
    for (std::int64_t row = 0; row < size; ++row) rows[row] = static_cast<std::int32_t>(row);
    for (std::int64_t row = 0; row < swaps; ++row) {
      const std::int32_t other = pivots[i * swaps + row];
      if (other < 0 || other >= size) {
        for (std::int64_t each = 0; each < size; ++each) rows[each] = kNoRow;
        return;
      }
      const std::int32_t displaced = rows[row];
      rows[row] = rows[other];
      rows[other] = displaced;
    }
  }
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_LU_PIVOTS_H_
