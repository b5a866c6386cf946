// SIMD across a batch: a vector holds the same element of several small matrices, so that one
// instruction works on them all. Comparisons give masks, and `mask ? a : b` chooses lane by lane.
//
// Each instruction set passes vectors in its own way, so whatever takes or returns one is inlined.

#ifndef PLUGINS_KERNELS_LANES_H_
#define PLUGINS_KERNELS_LANES_H_

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "plugins/runtime/simd.h"

namespace jaxlib_kernels {

template <typename T, int kCount>
using Lanes [[gnu::vector_size(kCount * sizeof(T))]] = T;

template <typename V>
using ElementOf = std::decay_t<decltype(V{}[0])>;

template <typename V>
using MaskOf = decltype(V{} < V{});

template <typename V>
inline constexpr int kLanesIn = sizeof(V) / sizeof(ElementOf<V>);

template <typename V>
JAXLIB_BUILDER_INLINE V All(ElementOf<V> value) {
  return value - V{};
}

template <typename V>
JAXLIB_BUILDER_INLINE V Abs(V x) {
  return __builtin_elementwise_abs(x);
}

template <typename V>
JAXLIB_BUILDER_INLINE V Sqrt(V x) {
#if __has_builtin(__builtin_elementwise_sqrt)
  return __builtin_elementwise_sqrt(x);
#else
  for (int lane = 0; lane < kLanesIn<V>; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
#endif
}

template <typename V>
JAXLIB_BUILDER_INLINE V Max(V a, V b) {
  return a > b ? a : b;
}

// Returns the greatest power of two up to a positive, normal `x`. Infinity's bits are the exponent.
template <typename V>
JAXLIB_BUILDER_INLINE V PowerOfTwoBelow(V x) {
  return V(MaskOf<V>(x) & MaskOf<V>(All<V>(INFINITY)));
}

template <typename Mask>
JAXLIB_BUILDER_INLINE bool Any(Mask mask) {
  return __builtin_reduce_or(mask) != 0;
}

// Marks the lanes in which one of `count` values is a NaN or an infinity.
template <typename V>
JAXLIB_BUILDER_INLINE MaskOf<V> NotFinite(const V* values, int count) {
  MaskOf<V> bits{};
  for (int i = 0; i < count; ++i) bits |= MaskOf<V>(values[i] - values[i]);
  return V(bits) != 0;
}

template <typename V>
JAXLIB_BUILDER_INLINE void SwapWhere(MaskOf<V> mask, V& a, V& b) {
  const V old = a;
  a = mask ? b : a;
  b = mask ? old : b;
}

// Moves `count` consecutive arrays of `size` elements into a lane each, and back. Spare lanes
// repeat the last array.
//
// Shuffles are quickest within 16 bytes. So each array is copied 16 bytes at a time, and those
// pieces are transposed in square tiles, of which a vector has several side by side.
template <typename V>
class LaneCopier {
 public:
  using T = ElementOf<V>;

  JAXLIB_BUILDER_INLINE LaneCopier(int count, int size) : count_(count), size_(size) {}

  JAXLIB_BUILDER_INLINE void Load(const T* arrays, V* lanes) const {
    if (size_ < kTile) {
      for (int i = 0; i < size_; ++i) {
        for (int lane = 0; lane < kLanes; ++lane) lanes[i][lane] = arrays[Start(lane) + i];
      }
      return;
    }
    for (int next = 0; next < size_; next += kTile) {
      const int i = std::min(next, size_ - kTile);  // The last tile may overlap the one before.
      V tiles[kTile];
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        std::memcpy(Piece(tiles, lane), arrays + Start(lane) + i, kTile * sizeof(T));
      }
      Transpose(tiles, std::make_index_sequence<kLanes>{});
      for (int j = 0; j < kTile; ++j) lanes[i + j] = tiles[j];
    }
  }

  // Converts each element to T.
  template <typename From>
  JAXLIB_BUILDER_INLINE void Store(const From* lanes, T* arrays) const {
    if (size_ < kTile) {
      for (int i = 0; i < size_; ++i) {
        const V element = __builtin_convertvector(lanes[i], V);
        for (int lane = 0; lane < kLanes; ++lane) arrays[Start(lane) + i] = element[lane];
      }
      return;
    }
    for (int next = 0; next < size_; next += kTile) {
      const int i = std::min(next, size_ - kTile);
      V tiles[kTile];
      for (int j = 0; j < kTile; ++j) tiles[j] = __builtin_convertvector(lanes[i + j], V);
      Transpose(tiles, std::make_index_sequence<kLanes>{});
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        std::memcpy(arrays + Start(lane) + i, Piece(tiles, lane), kTile * sizeof(T));
      }
    }
  }

 private:
  static constexpr int kLanes = kLanesIn<V>, kTile = std::min<int>(kLanes, 16 / sizeof(T));

  JAXLIB_BUILDER_INLINE int Start(int lane) const { return std::min(lane, count_ - 1) * size_; }

  JAXLIB_BUILDER_INLINE static T* Piece(V* tiles, int lane) {
    return reinterpret_cast<T*>(tiles + lane % kTile) + lane / kTile * kTile;
  }

  // Where lane `i` comes from, when the first halves of two vectors' pieces are interleaved.
  static constexpr int Interleaved(int i) { return i - i % kTile + i % kTile / 2 + i % 2 * kLanes; }

  template <std::size_t... kLane>
  JAXLIB_BUILDER_INLINE static void Transpose(V* tiles, std::index_sequence<kLane...>) {
    for (int round = 1; round < kTile; round *= 2) {
      V mixed[kTile];
      for (int j = 0; j < kTile / 2; ++j) {
        const V a = tiles[j], b = tiles[j + kTile / 2];
        mixed[2 * j] = __builtin_shufflevector(a, b, Interleaved(kLane)...);
        mixed[2 * j + 1] = __builtin_shufflevector(a, b, (Interleaved(kLane) + kTile / 2)...);
      }
      for (int j = 0; j < kTile; ++j) tiles[j] = mixed[j];
    }
  }

  const int count_, size_;
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_LANES_H_
