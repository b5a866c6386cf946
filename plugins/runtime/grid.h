// Runs a function once per index on the GPU. For device sources only.

#ifndef PLUGINS_RUNTIME_GRID_H_
#define PLUGINS_RUNTIME_GRID_H_

#include <algorithm>
#include <cstdint>

#include "plugins/runtime/vendor.h"

namespace jaxlib_builder::gpu {

template <typename Body>
__global__ void ForEachKernel(std::int64_t count, Body body) {
  const std::int64_t stride = std::int64_t{blockDim.x} * gridDim.x;
  for (auto i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    body(i);
  }
}

// Enqueues `body(i)` for each i below `count`, without waiting for it.
template <typename Body>
Status ForEach(Stream stream, std::int64_t count, Body body) {
  constexpr int kThreads = 128;
  constexpr std::int64_t kMostBlocks = 65535;
  if (count == 0) return kSuccess;  // An empty grid is a launch error.
  const auto blocks = static_cast<unsigned>(std::min((count - 1) / kThreads + 1, kMostBlocks));
  ForgetEarlierErrors();
  ForEachKernel<<<blocks, kThreads, 0, stream>>>(count, body);
  return LastStatus();
}

}  // namespace jaxlib_builder::gpu

#endif  // PLUGINS_RUNTIME_GRID_H_
