// An operand whose items may each serve a run of the batch, so that it need not be broadcast.

#ifndef PLUGINS_KERNELS_STRIDED_H_
#define PLUGINS_KERNELS_STRIDED_H_

#include <cstdint>

#include "plugins/runtime/host_device.h"

namespace jaxlib_kernels {

template <typename T>
struct Strided {
  const T* first;
  std::int64_t run, stride;

  // The elements for item `i` of the batch. The usual runs need no division.
  JAXLIB_BUILDER_HOST_DEVICE const T* operator[](std::int64_t i) const {
    return first + (run == 1 ? i : i < run ? 0 : i / run) * stride;
  }
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_KERNELS_STRIDED_H_
