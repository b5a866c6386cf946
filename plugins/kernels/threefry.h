// Threefry-2x32 with 20 rounds: Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"
// (2011).

#ifndef PLUGINS_KERNELS_THREEFRY_H_
#define PLUGINS_KERNELS_THREEFRY_H_

#include <cstdint>

#include "plugins/kernels/strided.h"
#include "plugins/runtime/host_device.h"

namespace jaxlib_kernels {

// `count` independent blocks. Calling it with an index enciphers that block.
struct Threefry2x32 {
  std::int64_t count;
  Strided<std::uint32_t> key1, key2;
  const std::uint32_t *x1, *x2;
  std::uint32_t *y1, *y2;

  JAXLIB_BUILDER_HOST_DEVICE void operator()(std::int64_t i) const {
    Encipher(i, *key1[i], *key2[i]);
  }

  JAXLIB_BUILDER_HOST_DEVICE void Encipher(std::int64_t i, std::uint32_t k0,
                                           std::uint32_t k1) const {
    constexpr std::uint32_t kParity = 0x1BD11BDA;
    const std::uint32_t k2 = k0 ^ k1 ^ kParity;
    Block block{x1[i], x2[i]};
    block.Inject(k0, k1);
    block.Mix<13, 15, 26, 6>().Inject(k1, k2 + 1);
    block.Mix<17, 29, 16, 24>().Inject(k2, k0 + 2);
    block.Mix<13, 15, 26, 6>().Inject(k0, k1 + 3);
    block.Mix<17, 29, 16, 24>().Inject(k1, k2 + 4);
    block.Mix<13, 15, 26, 6>().Inject(k2, k0 + 5);
    y1[i] = block.left;
    y2[i] = block.right;
  }

  struct Block {
    std::uint32_t left, right;

    JAXLIB_BUILDER_HOST_DEVICE void Round(int rotation) {
      left += right;
      right = (right << rotation | right >> (32 - rotation)) ^ left;
    }

    template <int... kRotations>
    JAXLIB_BUILDER_HOST_DEVICE Block& Mix() {
      (Round(kRotations), ...);
      return *this;
    }

    JAXLIB_BUILDER_HOST_DEVICE void Inject(std::uint32_t left_key, std::uint32_t right_key) {
      left += left_key;
      right += right_key;
    }
  };
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_THREEFRY_H_
