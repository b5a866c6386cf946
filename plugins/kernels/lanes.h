// SIMD across a batch: a Lanes<T> holds the same element of several small matrices, so that one
// instruction works on them all. Comparisons give masks, and `mask ? a : b` chooses lane by lane.

#ifndef PLUGINS_KERNELS_LANES_H_
#define PLUGINS_KERNELS_LANES_H_

#include <cmath>
#include <cstdint>

namespace jaxlib_kernels {

// One AVX register, or two of SSE's.
template <typename T>
using Lanes [[gnu::vector_size(32)]] = T;

template <typename T>
inline constexpr int kLanes = sizeof(Lanes<T>) / sizeof(T);

template <typename V>
inline constexpr int kLanesIn = sizeof(V) / sizeof(V{}[0]);

template <typename T>
Lanes<T> All(T value) {
  return value - Lanes<T>{};
}

template <typename V>
V Abs(V x) {
  for (int lane = 0; lane < kLanesIn<V>; ++lane) x[lane] = std::fabs(x[lane]);
  return x;
}

template <typename V>
V Sqrt(V x) {
  for (int lane = 0; lane < kLanesIn<V>; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

template <typename V>
V Max(V a, V b) {
  return a > b ? a : b;
}

template <typename Mask>
bool Any(Mask mask) {
  return __builtin_reduce_or(mask) != 0;
}

template <typename Mask, typename V>
void SwapWhere(Mask mask, V& a, V& b) {
  const V old = a;
  a = mask ? b : a;
  b = mask ? old : b;
}

// Puts `count` consecutive arrays of `size` elements into a lane each. Spare lanes repeat the last.
template <typename T>
void LoadLanes(const T* arrays, int count, int size, Lanes<T>* lanes) {
  const T* starts[kLanes<T>];
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    starts[lane] = arrays + (lane < count ? lane : count - 1) * size;
  }
  for (int i = 0; i < size; ++i) {
    Lanes<T> element;
    for (int lane = 0; lane < kLanes<T>; ++lane) element[lane] = starts[lane][i];
    lanes[i] = element;
  }
}

template <typename V, typename T>
void StoreLanes(const V* lanes, int count, int size, T* arrays) {
  for (int lane = 0; lane < count; ++lane) {
    for (int i = 0; i < size; ++i) *arrays++ = static_cast<T>(lanes[i][lane]);
  }
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_LANES_H_
