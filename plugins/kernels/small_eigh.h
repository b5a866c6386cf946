// The symmetric QR algorithm, on one small finite matrix in each SIMD lane: Golub and Van Loan,
// "Matrix Computations", section 8.3.

#ifndef PLUGINS_KERNELS_SMALL_EIGH_H_
#define PLUGINS_KERNELS_SMALL_EIGH_H_

#include <limits>

#include "plugins/kernels/lanes.h"

namespace jaxlib_kernels {

// A lane that has converged gets only identity rotations, so no answer depends on its neighbours.
template <typename V>
class SmallEigh {
 public:
  using T = ElementOf<V>;
  using Mask = MaskOf<V>;

  // The matrices are row-major. `matrix` is overwritten, and so are `size` elements of `scratch`.
  JAXLIB_BUILDER_INLINE SmallEigh(int size, V* matrix, V* values, V* vectors, V* scratch)
      : n_(size), a_(matrix), diagonal_(values), vectors_(vectors), beside_(scratch) {}

  // Returns the lanes that did not converge.
  JAXLIB_BUILDER_INLINE Mask Solve() {
    const V scale = Prepare();
    for (int k = 0; k < n_ - 2; ++k) Reflect(k);
    for (int k = std::max(n_ - 2, 0); k < n_; ++k) diagonal_[k] = A(k, k);
    if (n_ > 1) beside_[n_ - 2] = A(n_ - 2, n_ - 1);
    MultiplyReflections();
    Mask failed{};
    for (int last = n_ - 1; last > 0; --last) {
      for (int step = 0; step < kMostSteps && Any(Couples(last - 1)); ++step) QrStep(last);
      failed |= Couples(last - 1);
    }
    // Adding zero clears the sign of a zero, which is all that an identity rotation can change.
    for (int i = 0; i < n_; ++i) diagonal_[i] = diagonal_[i] / scale + 0;
    for (int i = 0; i < n_ * n_; ++i) vectors_[i] += 0;
    Sort();
    return failed;
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr T kEpsilon = Limits::epsilon();
  // A matrix is scaled to this size: far above underflow, yet sums of squares do not overflow.
  static constexpr T kNorm = sizeof(T) == 4 ? 0x1p48 : 0x1p384;
  // A sum of squares below this has lost digits to underflow.
  static constexpr T kTiny = Limits::min() / kEpsilon;
  static constexpr int kMostSteps = 30;  // For one eigenvalue. Two or three are usual.

  // Only the upper triangle is kept up to date.
  JAXLIB_BUILDER_INLINE V& A(int i, int j) { return a_[i * n_ + j]; }
  JAXLIB_BUILDER_INLINE V& Q(int i, int j) { return vectors_[i * n_ + j]; }

  // Symmetrizes, and scales by a power of two, which it returns.
  JAXLIB_BUILDER_INLINE V Prepare() {
    V norm{};
    for (int i = 0; i < n_; ++i) {
      for (int j = i + 1; j < n_; ++j) A(i, j) = A(i, j) / 2 + A(j, i) / 2;
      for (int j = i; j < n_; ++j) norm = Max(norm, Abs(A(i, j)));
    }
    const V scale = kNorm / PowerOfTwoBelow(Max(norm, All<V>(kNorm * Limits::min())));
    for (int i = 0; i < n_ * n_; ++i) a_[i] *= scale;
    const V noise = norm * scale * (kEpsilon * kEpsilon * kEpsilon);
    negligible_ = noise * noise + kTiny;
    return scale;
  }

  // Makes row and column `k` tridiagonal with the reflection I - tau v v'. The row then holds tau
  // on the diagonal, and v after it.
  JAXLIB_BUILDER_INLINE void Reflect(int k) {
    V* const v = &A(k, 0);
    V rest{};
    for (int j = k + 2; j < n_; ++j) rest += v[j] * v[j];
    const Mask needed = rest > kTiny;
    const V head = v[k + 1], root = Sqrt(head * head + rest), length = head < 0 ? -root : root;
    const V tau = needed ? (head + length) / length : V{};
    const V shrink = needed ? 1 / (head + length) : V{};
    diagonal_[k] = v[k];
    beside_[k] = needed ? -length : head;
    v[k] = tau;
    v[k + 1] = All<V>(1);
    for (int j = k + 2; j < n_; ++j) v[j] *= shrink;

    V* const w = diagonal_;  // It is free after `k`.
    V overlap{};
    for (int i = k + 1; i < n_; ++i) {
      V sum{};
      for (int j = k + 1; j < i; ++j) sum += A(j, i) * v[j];
      for (int j = i; j < n_; ++j) sum += A(i, j) * v[j];
      w[i] = tau * sum;
      overlap += w[i] * v[i];
    }
    for (int i = k + 1; i < n_; ++i) w[i] -= tau / 2 * overlap * v[i];
    for (int i = k + 1; i < n_; ++i) {
      const V vi = v[i], wi = w[i];
      for (int j = i; j < n_; ++j) A(i, j) -= vi * w[j] + wi * v[j];
    }
  }

  JAXLIB_BUILDER_INLINE void MultiplyReflections() {
    for (int i = 0; i < n_ * n_; ++i) vectors_[i] = V{};
    for (int i = 0; i < n_; ++i) Q(i, i) = All<V>(1);
    for (int k = n_ - 3; k >= 0; --k) {
      for (int j = k + 1; j < n_; ++j) {
        V sum{};
        for (int i = k + 1; i < n_; ++i) sum += A(k, i) * Q(i, j);
        sum *= A(k, k);
        for (int i = k + 1; i < n_; ++i) Q(i, j) -= sum * A(k, i);
      }
    }
  }

  // Marks the lanes in which the element between rows `i` and `i + 1` still matters.
  JAXLIB_BUILDER_INLINE Mask Couples(int i) const {
    const V neighbours = Abs(diagonal_[i] * diagonal_[i + 1]);
    return beside_[i] * beside_[i] > kEpsilon * kEpsilon / 4 * neighbours + negligible_;
  }

  // Returns the first of the coupled rows that end at `last`.
  JAXLIB_BUILDER_INLINE V FirstCoupled(int last) const {
    V first{};
    for (int i = 0; i < last; ++i) first = Couples(i) ? first : All<V>(i + 1);
    return first;
  }

  // Returns the eigenvalue of the last 2x2 block that is nearer to its last element.
  JAXLIB_BUILDER_INLINE V WilkinsonShift(int last) const {
    const V half_gap = (diagonal_[last - 1] - diagonal_[last]) / 2;
    const V square = beside_[last - 1] * beside_[last - 1];
    const V root = Sqrt(half_gap * half_gap + square);
    return diagonal_[last] - square / (half_gap < 0 ? half_gap - root : half_gap + root);
  }

  // One implicit step: a rotation starts a bulge at each lane's first coupled row, and the others
  // chase it down to `last`.
  JAXLIB_BUILDER_INLINE void QrStep(int last) {
    const V first = FirstCoupled(last), shift = WilkinsonShift(last);
    V cos = All<V>(1), sin{}, above{}, moved{};
    for (int i = 0; i < last; ++i) {
      const Mask starts = first == All<V>(i);
      const V x = starts ? diagonal_[i] - shift : above;
      const V bulge = starts ? beside_[i] : sin * beside_[i], beside = cos * beside_[i];
      const V square = x * x + bulge * bulge, length = Sqrt(square);
      const Mask turns = (bulge != 0) & (square > kTiny);
      if (i > 0) beside_[i - 1] = turns & ~starts ? length : above;
      cos = turns ? x / length : All<V>(1);
      sin = turns ? bulge / length : V{};

      const V diagonal = diagonal_[i] - moved;
      const V slope = (diagonal_[i + 1] - diagonal) * sin + 2 * beside * cos;
      moved = sin * slope;
      diagonal_[i] = diagonal + moved;
      above = cos * slope - beside;
      for (int k = 0; k < n_; ++k) {
        const V left = Q(k, i), right = Q(k, i + 1);
        Q(k, i) = cos * left + sin * right;
        Q(k, i + 1) = cos * right - sin * left;
      }
    }
    diagonal_[last] -= moved;
    beside_[last - 1] = above;
  }

  JAXLIB_BUILDER_INLINE void Sort() {
    for (int end = n_ - 1; end > 0; --end) {
      for (int i = 0; i < end; ++i) {
        const Mask descending = diagonal_[i] > diagonal_[i + 1];
        SwapWhere(descending, diagonal_[i], diagonal_[i + 1]);
        for (int k = 0; k < n_; ++k) SwapWhere(descending, Q(k, i), Q(k, i + 1));
      }
    }
  }

  const int n_;
  // The tridiagonal matrix is `diagonal_` and `beside_`. Its diagonal becomes the eigenvalues.
  V *const a_, *const diagonal_, *const vectors_, *const beside_;
  V negligible_{};  // The square of an element that is too small to matter anywhere.
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_SMALL_EIGH_H_
