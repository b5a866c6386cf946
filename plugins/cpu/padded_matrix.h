// Scratch memory for a row-major matrix whose rows are whole cache lines, so that SIMD loops over
// them need no code for the edges.

#ifndef PLUGINS_CPU_PADDED_MATRIX_H_
#define PLUGINS_CPU_PADDED_MATRIX_H_

#include <cstring>
#include <memory>

namespace jaxlib_kernels {

template <typename T>
class PaddedMatrix {
 public:
  // A cache line of elements, which the compiler splits into as many registers as it takes.
  typedef T Line __attribute__((vector_size(64), may_alias));
  static constexpr int kWidth = 64 / sizeof(T);

  static constexpr int LinesFor(int elements) { return (elements + kWidth - 1) / kWidth; }

  // An odd number of lines in a row spreads a column over all the sets of the cache.
  PaddedMatrix(int rows, int columns)
      : stride_(LinesFor(columns) | 1), lines_(new Aligned[rows * stride_]) {}

  T* operator[](int row) const { return reinterpret_cast<T*>(&lines_[row * stride_]); }
  Line* Lines(int row) const { return reinterpret_cast<Line*>(&lines_[row * stride_]); }
  void Clear(int row, int rows = 1) const { std::memset(Lines(row), 0, 64L * rows * stride_); }

 private:
  struct alignas(64) Aligned {
    T elements[kWidth];
  };

  const long stride_;
  const std::unique_ptr<Aligned[]> lines_;
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_PADDED_MATRIX_H_
