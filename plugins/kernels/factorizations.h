// LU and symmetric eigendecomposition of row-major matrices: the problems, and the steps before
// and after a call to LAPACK or its likes on a GPU, which are column-major and count from one.

#ifndef PLUGINS_KERNELS_FACTORIZATIONS_H_
#define PLUGINS_KERNELS_FACTORIZATIONS_H_

#include <cmath>
#include <cstdint>

#include "plugins/kernels/lu_pivots.h"
#include "plugins/runtime/host_device.h"

namespace jaxlib_kernels {

template <typename T>
struct Lu {
  std::int64_t count, rows, columns;
  const T* matrices;
  T* factors;
  std::int32_t *pivots, *permutations;

  std::int64_t swaps() const { return rows < columns ? rows : columns; }
  LuPivotsToPermutation Permute() const { return {count, swaps(), rows, pivots, permutations}; }
};

template <typename T>
struct Eigh {
  std::int64_t count, size;
  const T* matrices;
  T *values, *vectors;
};

// Halves first, so that the sum cannot overflow.
template <typename T>
JAXLIB_BUILDER_HOST_DEVICE T Mean(T a, T b) {
  return a / 2 + b / 2;
}

template <typename T>
JAXLIB_BUILDER_HOST_DEVICE bool IsFinite(T x) {
  return x - x == 0;
}

// Where element `i` of a batch of matrices is once each is transposed.
JAXLIB_BUILDER_HOST_DEVICE inline std::int64_t Transposed(std::int64_t i, std::int64_t rows,
                                                          std::int64_t columns) {
  const std::int64_t offset = i % (rows * columns);
  return i - offset + offset % columns * rows + offset / columns;
}

// Each step below is called once for every index below its `count`, in any order.

template <typename T>
struct Transpose {
  std::int64_t count, rows, columns;
  const T* from;
  T* to;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    to[Transposed(i, rows, columns)] = from[i];
  }
};

// The array of pointers that a batched BLAS routine takes.
template <typename T>
struct PointToMatrices {
  std::int64_t count, stride;
  T* first;
  T** pointers;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    pointers[i] = first + i * stride;
  }
};

struct CountFromZero {
  std::int64_t count;
  std::int32_t* pivots;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const { --pivots[i]; }
};

// A solver may fail its whole batch over one NaN, so it gets a zero instead. RejectNonFinite then
// discards that matrix's answer.
template <typename T>
JAXLIB_BUILDER_HOST_DEVICE T SymmetricPart(const T* matrices, std::int64_t size, std::int64_t i) {
  const T mean = Mean(matrices[i], matrices[Transposed(i, size, size)]);
  return IsFinite(mean) ? mean : 0;
}

template <typename T>
struct LargestInRow {
  std::int64_t count, size;
  const T* matrices;
  T* largest;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    T most = 0;
    for (std::int64_t j = i * size; j < (i + 1) * size; ++j) {
      const T x = SymmetricPart(matrices, size, j), magnitude = x < 0 ? -x : x;
      if (magnitude > most) most = magnitude;
    }
    largest[i] = most;
  }
};

// The Jacobi solvers square their input unscaled, and are silently wrong where that overflows or
// underflows. So a matrix is divided by the power of two below its largest element, which is exact.
template <typename T>
struct ChooseScale {
  std::int64_t count, size;
  const T* largest_in_row;
  T* scales;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    T most = 0;
    for (std::int64_t j = i * size; j < (i + 1) * size; ++j) {
      if (largest_in_row[j] > most) most = largest_in_row[j];
    }
    T scale = 1;
    while (most > 0 && scale > most) scale /= 2;
    while (scale <= most / 2) scale *= 2;
    scales[i] = most > 0 ? scale : 0;
  }
};

// rocSOLVER never converges on a large matrix of zeros, so that becomes 0 times the identity.
template <typename T>
struct PrepareEigh {
  std::int64_t count, size;
  const T *matrices, *scales;
  T* prepared;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    const T scale = scales[i / (size * size)];
    const bool on_diagonal = i % (size * size) % (size + 1) == 0;
    prepared[i] = scale == 0 ? T(on_diagonal) : SymmetricPart(matrices, size, i) / scale;
  }
};

template <typename T>
struct RejectNonFinite {
  std::int64_t count, size;
  const T* matrices;
  int* info;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    if (!IsFinite(matrices[i])) info[i / (size * size)] = 1;
  }
};

// Undoes the scaling and stores the eigenvectors by rows. Where `info` is not zero, all is NaN.
template <typename T>
struct FinishEigh {
  std::int64_t count, size;
  const T *solved, *scales;
  const int* info;
  T *values, *vectors;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    const bool failed = info[i / (size * size)] != 0;
    vectors[i] = failed ? T(NAN) : solved[Transposed(i, size, size)];
    if (i % size == 0) values[i / size] *= failed ? T(NAN) : scales[i / (size * size)];
  }
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_FACTORIZATIONS_H_
