// Turns the Cholesky factor of A into that of A + w w^T, by one Givens rotation a row.

#ifndef PLUGINS_KERNELS_CHOLESKY_UPDATE_H_
#define PLUGINS_KERNELS_CHOLESKY_UPDATE_H_

#include <cmath>
#include <cstdint>

#include "plugins/runtime/host_device.h"

namespace jaxlib_kernels {

// The threads that share one matrix, where that is a single thread.
struct Alone {
  static constexpr int rank = 0, size = 1;
  void Wait() const {}
};

// A batch of `count` upper-triangular factors. Every thread of a team calls it with the index of
// one, and takes every `team.size`th column.
template <typename T>
struct CholeskyUpdate {
  std::int64_t count, size;
  const T *factors, *vectors;
  T* updated;

  template <typename Team>
  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i, Team team) const {
    const T* r = factors + i * size * size;
    T* out = updated + i * size * size;
    // What is left of the vector lives in the last row, until that row's own turn.
    T* w = out + (size - 1) * size;
    for (std::int64_t j = team.rank; j < size; j += team.size) w[j] = vectors[i * size + j];
    for (std::int64_t k = 0; k < size; ++k, r += size, out += size) {
      team.Wait();
      const Rotation rotation = Eliminating(r[k], w[k]);
      team.Wait();
      for (std::int64_t j = team.rank; j < size; j += team.size) {
        // A lower-triangular factor must not pass for an upper one.
        const T above = j < k && r[j] != 0 ? T(NAN) : r[j], below = w[j];
        // Rounding must not leave a trace under the diagonal, but a NaN has to.
        w[j] = (rotation.cos * below - rotation.sin * above) * (j == k ? T{0} : T{1});
        out[j] = rotation.cos * above + rotation.sin * below;
      }
    }
  }

  struct Rotation {
    T cos, sin;
  };

  // The rotation that takes (x, y) to (length, 0). Scaling keeps the squares in range.
  JAXLIB_BUILDER_HOST_DEVICE static Rotation Eliminating(T x, T y) {
    if (y == 0) return {1, 0};
    const T scale = std::fabs(x) > std::fabs(y) ? std::fabs(x) : std::fabs(y);
    x /= scale;
    y /= scale;
    const T length = std::sqrt(x * x + y * y);
    return {x / length, y / length};
  }
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_CHOLESKY_UPDATE_H_
