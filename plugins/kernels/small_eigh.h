// The cyclic Jacobi method, on one small finite symmetric matrix in each SIMD lane: Golub and
// Van Loan, "Matrix Computations", section 8.5.

#ifndef PLUGINS_KERNELS_SMALL_EIGH_H_
#define PLUGINS_KERNELS_SMALL_EIGH_H_

#include <limits>

#include "plugins/kernels/factorizations.h"
#include "plugins/kernels/lanes.h"

namespace jaxlib_kernels {

// A lane that has converged gets only identity rotations, so no answer depends on its neighbours.
template <typename T>
class SmallEigh {
 public:
  using V = Lanes<T>;

  // All three are row-major. `matrix` is overwritten.
  SmallEigh(int size, V* matrix, V* values, V* vectors)
      : n_(size), a_(matrix), values_(values), vectors_(vectors) {}

  void Solve() {
    const V scale = Prepare();
    // Convergence is quadratic and takes under ten sweeps; the limit only rules out a hang.
    for (int sweep = 0; sweep < 64 && Sweep(); ++sweep) {
    }
    for (int i = 0; i < n_; ++i) values_[i] = A(i, i) / scale;
    Sort();
  }

 private:
  static constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

  // Only the upper triangle is kept up to date.
  V& A(int i, int j) { return a_[i * n_ + j]; }

  // Symmetrizes, and scales by a power of two where the work would underflow or overflow.
  V Prepare() {
    V norm{};
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) vectors_[i * n_ + j] = All<T>(i == j);
      for (int j = i + 1; j < n_; ++j) A(i, j) = Mean(A(i, j), A(j, i));
      for (int j = i; j < n_; ++j) norm = Max(norm, Abs(A(i, j)));
    }
    constexpr T kStep = 1 / (kEpsilon * kEpsilon * kEpsilon);
    V scale = norm < std::numeric_limits<T>::min() * kStep ? All(kStep) : All<T>(1);
    scale = norm > std::numeric_limits<T>::max() * kEpsilon ? All(kEpsilon) : scale;
    for (int i = 0; i < n_ * n_; ++i) a_[i] *= scale;
    noise_ = norm * scale * kEpsilon;
    return scale;
  }

  // Returns whether anything was left to do.
  bool Sweep() {
    bool rotated = false;
    // Neighbouring rotations seldom share a row in this order, so the CPU can overlap them.
    for (int sum = 1; sum <= 2 * n_ - 3; ++sum) {
      for (int p = sum < n_ ? 0 : sum - n_ + 1; p < sum - p; ++p) rotated |= Eliminate(p, sum - p);
    }
    return rotated;
  }

  bool Eliminate(int p, int q) {
    const V app = A(p, p), aqq = A(q, q), apq = A(p, q);
    const V smaller = Abs(app) < Abs(aqq) ? Abs(app) : Abs(aqq);
    const auto needed = Abs(apq) > kEpsilon / 2 * Max(smaller, noise_);
    if (!Any(needed)) return false;
    const V theta = (aqq - app) / (needed ? 2 * apq : All<T>(1));
    const V root = Sqrt(theta * theta + 1);
    const V tan = needed ? 1 / (theta < 0 ? theta - root : theta + root) : V{};
    const V cos = 1 / Sqrt(tan * tan + 1), sin = tan * cos;
    const auto rotate = [&](V& x, V& y) {
      const V old = x;
      x = cos * x - sin * y;
      y = cos * y + sin * old;
    };
    A(p, p) = app - tan * apq;
    A(q, q) = aqq + tan * apq;
    A(p, q) = needed ? V{} : apq;
    for (int k = 0; k < p; ++k) rotate(A(k, p), A(k, q));
    for (int k = p + 1; k < q; ++k) rotate(A(p, k), A(k, q));
    for (int k = q + 1; k < n_; ++k) rotate(A(p, k), A(q, k));
    for (int k = 0; k < n_; ++k) rotate(vectors_[k * n_ + p], vectors_[k * n_ + q]);
    return true;
  }

  void Sort() {
    for (int end = n_ - 1; end > 0; --end) {
      for (int i = 0; i < end; ++i) {
        const auto descending = values_[i] > values_[i + 1];
        SwapWhere(descending, values_[i], values_[i + 1]);
        for (V* row = vectors_; row != vectors_ + n_ * n_; row += n_) {
          SwapWhere(descending, row[i], row[i + 1]);
        }
      }
    }
  }

  const int n_;
  V *const a_, *const values_, *const vectors_;
  V noise_{};  // The rounding error of the largest element.
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_SMALL_EIGH_H_
