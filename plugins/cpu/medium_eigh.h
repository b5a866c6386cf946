// The eigendecomposition of one symmetric matrix, by Householder's reduction to tridiagonal form
// and implicit QR steps: Golub and Van Loan, "Matrix Computations", section 8.3.

#ifndef PLUGINS_CPU_MEDIUM_EIGH_H_
#define PLUGINS_CPU_MEDIUM_EIGH_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <numeric>
#include <type_traits>
#include <vector>

#include "plugins/cpu/medium_matrices.h"
#include "plugins/cpu/padded_matrix.h"
#include "plugins/runtime/simd.h"

namespace jaxlib_kernels {

// FindValues records its reflections and rotations, and FindVectors replays them on a strip of the
// identity at a time. A strip stays in the cache, and strips can go to different threads.
//
// The reduction works from the last row up, so that what is left of each row starts a line. Rows
// and columns are therefore reversed first, which gives LAPACK's order. The tridiagonal matrix is
// in double precision for either T.
template <typename T>
class MediumEigh {
 public:
  explicit MediumEigh(int size)
      : n_(size),
        a_(n_ + 1, n_),
        diagonal_(n_),
        beside_(n_),
        factors_(n_),
        overlaps_(n_),
        order_(n_),
        rotations_(new Rotation[kMostRotations * n_ * n_]) {}

  // Returns false if the matrix is not finite, is so badly scaled that the work would underflow,
  // or does not converge.
  JAXLIB_BUILDER_INLINE bool FindValues(const T* matrix, T* values) {
    if (!Load(matrix)) return false;
    for (int k = n_ - 1; k >= 0; --k) Reduce(k);
    for (int k = n_ - 2; k >= 0; k -= 2) overlaps_[k] = Dot(a_[k], a_[k + 1], k);
    if (!Diagonalize()) return false;
    const double* const d = diagonal_.data();
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.end(), [d](int i, int j) { return d[i] < d[j]; });
    for (int j = 0; j < n_; ++j) values[j] = d[order_[j]] * scale_;
    return true;
  }

  int strips() const { return (Matrix::LinesFor(n_) + 1) / 2; }

  // Writes the rows of `vectors` that belong to this strip, which is two lines wide.
  JAXLIB_BUILDER_INLINE void FindVectors(int strip, T* vectors) const {
    const int n = n_, first = strip * 2 * kWidth, width = std::min(2 * kWidth, n - first);
    Line halves[2][kMedium];
    for (Line* half : halves) std::memset(half, 0, n * sizeof(Line));
    for (int j = 0; j < width; ++j) halves[j / kWidth][first + j][j % kWidth] = 1;
    for (int j = 0; j < width; j += kWidth) Reflect(halves[j / kWidth]);
    Rotate(halves[0], halves[1]);
    for (int j = 0; j < width; ++j) {
      const T* const column = reinterpret_cast<T*>(halves[j / kWidth]) + j % kWidth;
      T* const row = vectors + (n - 1 - first - j) * n;
      for (int i = 0; i < n; ++i) row[i] = column[order_[i] * kWidth];
    }
  }

 private:
  using Matrix = PaddedMatrix<T>;
  using Line = typename Matrix::Line;
  static constexpr int kWidth = Matrix::kWidth;
  // A "fast" rotation, of half the arithmetic: it adds a multiple of each row to the other, and
  // leaves the cosine to `weights_`, by which the rows are multiplied at the end.
  struct Rotation {
    T of_lower, of_upper;
  };
  // A run of rotations, and then the rows to shrink, up to this index in `shrunk_`.
  struct Chase {
    int low, high, shrunk_end;
  };

  // These two keep every row and multiple within T's range. A smaller cosine changes nothing.
  static constexpr double kLeastWeight = 0x1p-27, kLeastCosine = sizeof(T) == 4 ? 1e-10 : 1e-20;
  static constexpr int kMostRotations = 3;  // For each element of the matrix. About one is usual.
  static constexpr double kRounding = std::numeric_limits<T>::epsilon() / 2;
  // Beside a largest element of about 1, this much counts as zero. Its square is a normal double.
  static constexpr double kTiny = sizeof(T) == 4 ? 1e-30 : 1e-140;

  // Takes the symmetric part, reversed and divided by a power of two near its largest element.
  JAXLIB_BUILDER_INLINE bool Load(const T* matrix) {
    const int n = n_;
    // Without their signs, floats are ordered as their bits are, with NaN last. That vectorises.
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    Bits bits = 0;
    for (int i = 0; i < n * n; ++i) {
      const Bits magnitude = __builtin_bit_cast(Bits, std::abs(matrix[i]));
      bits = magnitude > bits ? magnitude : bits;
    }
    const T largest = bits == 0 ? 1 : __builtin_bit_cast(T, bits);
    if (!(largest > kTiny && largest < 1 / kTiny)) return false;
    scale_ = std::ldexp(T(1), std::ilogb(largest));
    const T half = T(0.5) / scale_;
    a_.Clear(0, n);
    for (int i = 0; i < n; ++i, matrix += n) std::reverse_copy(matrix, matrix + n, a_[n - 1 - i]);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j <= i; ++j) a_[i][j] = a_[j][i] = (a_[i][j] + a_[j][i]) * half;
    }
    return true;
  }

  // Makes row and column `k` tridiagonal with the reflection I - factor v v', and keeps v in row k.
  // A row is kept up to date only as far as the line that holds its diagonal element.
  JAXLIB_BUILDER_INLINE void Reduce(int k) {
    T *const v = a_[k], *const w = a_[n_];
    diagonal_[k] = v[k];
    factors_[k] = 0;
    std::fill(v + k, v + Matrix::LinesFor(n_) * kWidth, 0);
    if (k == 0) return;
    const double last = v[k - 1], others = Dot(v, v, k - 1);
    beside_[k - 1] = last;
    if (others < kTiny * kTiny) return;
    const double length = beside_[k - 1] = -std::copysign(std::sqrt(others + last * last), last);
    const int lines = Matrix::LinesFor(k);
    Line *const v_lines = a_.Lines(k), *const w_lines = a_.Lines(n_);
    for (int j = 0; j < lines; ++j) v_lines[j] *= T(1 / (last - length));
    v[k - 1] = 1;
    // From v as it was rounded, which keeps the reflection orthogonal.
    const T factor = factors_[k] = 2 / Dot(v, v, k);
    w_lines[lines - 1] = Line{};
    MultiplyByBlock(k);
    for (int j = 0; j < lines; ++j) w_lines[j] *= factor;
    const T along_v = factor / 2 * Dot(v, w, k);
    for (int j = 0; j < lines; ++j) w_lines[j] -= along_v * v_lines[j];
    for (int i = 0; i < k; ++i) {
      Line* const row = a_.Lines(i);
      const T vi = v[i], wi = w[i];
      for (int j = 0; j <= i / kWidth; ++j) row[j] = row[j] - vi * w_lines[j] - wi * v_lines[j];
    }
  }

  // Sets the spare row to row `k` times the top left k by k block, two of its rows at a time.
  JAXLIB_BUILDER_INLINE void MultiplyByBlock(int k) const {
    const Line* const v = a_.Lines(k);
    Line* const result = a_.Lines(n_);
    for (int i = 0; i < k; i += 2) {  // An odd `k` takes in row k, whose weight is zero.
      const Line *const upper = a_.Lines(i), *const lower = a_.Lines(i + 1);
      const T upper_weight = a_[k][i], lower_weight = a_[k][i + 1];
      const int last = i / kWidth;
      Line upper_sum{}, lower_sum{};
      for (int j = 0; j < last; ++j) {
        const Line x = upper[j], y = lower[j], weights = v[j];
        result[j] = result[j] + upper_weight * x + lower_weight * y;
        upper_sum += x * weights;
        lower_sum += y * weights;
      }
      a_[n_][i] = Total(upper_sum + upper[last] * v[last]);
      a_[n_][i + 1] = Total(lower_sum + lower[last] * v[last]);
    }
  }

  static JAXLIB_BUILDER_INLINE T Total(const Line& line) {
    typedef T Quarter __attribute__((vector_size(16)));
    Quarter parts[4];
    std::memcpy(parts, &line, sizeof line);
    const Quarter sum = (parts[0] + parts[2]) + (parts[1] + parts[3]);
    if constexpr (sizeof(T) == 4) return (sum[0] + sum[2]) + (sum[1] + sum[3]);
    return sum[0] + sum[1];
  }

  static JAXLIB_BUILDER_INLINE double Dot(const T* x, const T* y, int count) {
    double sums[4] = {};  // Several, so that an addition need not wait for the one before.
    int i = 0;
    for (; i + 4 <= count; i += 4) {
      for (int s = 0; s < 4; ++s) sums[s] += double(x[i + s]) * y[i + s];
    }
    for (; i < count; ++i) sums[0] += double(x[i]) * y[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  JAXLIB_BUILDER_INLINE bool Diagonalize() {
    chases_.clear();
    shrunk_.clear();
    weights_.assign(n_, 1);
    int used = 0;
    for (int low = 0; low < n_;) {
      int high = low;
      while (high + 1 < n_ && !Negligible(high)) ++high;
      if (high == low) {
        ++low;
        continue;
      }
      Rotation* const rotations = &rotations_[0] + used;
      used += high - low;
      if (used > kMostRotations * n_ * n_ || !Step(low, high, rotations)) return false;
      for (int i = low; i <= high; ++i) {
        for (; std::abs(weights_[i]) < kLeastWeight; weights_[i] /= kLeastWeight) {
          shrunk_.push_back(i);
        }
      }
      chases_.push_back({low, high, static_cast<int>(shrunk_.size())});
    }
    return true;
  }

  JAXLIB_BUILDER_INLINE bool Negligible(int i) const {
    const double limit = kRounding * kRounding * std::abs(diagonal_[i] * diagonal_[i + 1]);
    return beside_[i] * beside_[i] <= limit + kTiny * kTiny;
  }

  // Chases a bulge from row `high` up to row `low`, with Wilkinson's shift for the latter.
  JAXLIB_BUILDER_INLINE bool Step(int low, int high, Rotation* rotations) {
    double *const d = diagonal_.data(), *const e = beside_.data();
    const double gap = (d[low + 1] - d[low]) / 2, square = e[low] * e[low];
    const double root = std::copysign(std::sqrt(gap * gap + square), gap);
    const double shift = d[low] - square / (gap + root);
    double kept = d[high] - shift, cos = 1, sin = 1, moved = 0;
    for (int i = high - 1; i >= low; --i) {
      const double bulge = sin * e[i], coupling = cos * e[i], lower = d[i + 1] - moved;
      const double squares = bulge * bulge + kept * kept, length = std::sqrt(squares);
      if (!(squares > 1e-290)) return false;
      e[i + 1] = length;
      if constexpr (sizeof(T) == 4) {
        // Less exact, but the division need not wait for the square root.
        const double inverse = 1 / squares;
        sin = bulge * inverse * length, cos = kept * inverse * length;
      } else {
        sin = bulge / length, cos = kept / length;
      }
      const double mixed = (d[i] - lower) * sin + 2 * coupling * cos;
      moved = sin * mixed;
      d[i + 1] = lower + moved;
      kept = cos * mixed - coupling;
      *rotations++ = Record(cos, sin, weights_[i], weights_[i + 1]);
    }
    d[low] -= moved;
    e[low] = kept;
    e[high] = 0;
    return true;
  }

  static JAXLIB_BUILDER_INLINE Rotation Record(double cos, double sin, double& upper,
                                               double& lower) {
    if (std::abs(cos) < kLeastCosine) cos = kLeastCosine;
    const double common = sin / (cos * upper * lower);
    const Rotation rotation{T(-common * lower * lower), T(common * upper * upper)};
    upper *= cos, lower *= cos;
    return rotation;
  }

  // One pass applies two reflections, and sums the rows for the next two.
  JAXLIB_BUILDER_INLINE void Reflect(Line* strip) const {
    Line first_sum{}, second_sum{};
    for (int i = 0; i < n_ - 1; ++i) {
      first_sum += a_[n_ - 1][i] * strip[i];
      second_sum += a_[n_ - 2][i] * strip[i];
    }
    for (int k = n_ - 1; k > 0; k -= 2) {
      const Line first_step = factors_[k] * first_sum;
      const Line second_step = factors_[k - 1] * (second_sum - overlaps_[k - 1] * first_step);
      const T *const first = a_[k], *const second = a_[k - 1];
      const T *const third = a_[std::max(k - 2, 0)], *const fourth = a_[std::max(k - 3, 0)];
      first_sum = second_sum = Line{};
      for (int i = 0; i < k; ++i) {
        const Line row = strip[i] - first[i] * first_step - second[i] * second_step;
        first_sum += third[i] * row;
        second_sum += fourth[i] * row;
        strip[i] = row;
      }
    }
  }

  // Each rotation waits for the one before, so it takes two lines to keep the CPU busy.
  JAXLIB_BUILDER_INLINE void Rotate(Line* left, Line* right) const {
    const Rotation* rotation = rotations_.get();
    int shrunk = 0;
    for (const auto [low, high, shrunk_end] : chases_) {
      Line left_lower = left[high], right_lower = right[high];
      for (int i = high - 1; i >= low; --i) {
        const auto [of_lower, of_upper] = *rotation++;
        const Line left_upper = left[i], right_upper = right[i];
        left[i + 1] = left_lower + of_upper * left_upper;
        right[i + 1] = right_lower + of_upper * right_upper;
        left_lower = left_upper + of_lower * left_lower;
        right_lower = right_upper + of_lower * right_lower;
      }
      left[low] = left_lower, right[low] = right_lower;
      for (; shrunk < shrunk_end; ++shrunk) {
        left[shrunk_[shrunk]] *= T(kLeastWeight);
        right[shrunk_[shrunk]] *= T(kLeastWeight);
      }
    }
    for (int i = 0; i < n_; ++i) left[i] *= T(weights_[i]), right[i] *= T(weights_[i]);
  }

  const int n_;
  const Matrix a_;  // Its spare row holds a vector.
  std::vector<double> diagonal_, beside_, weights_;
  std::vector<T> factors_, overlaps_;  // An overlap is the product of a v with the one below it.
  std::vector<int> order_, shrunk_;
  const std::unique_ptr<Rotation[]> rotations_;
  std::vector<Chase> chases_;
  T scale_ = 1;
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_MEDIUM_EIGH_H_
