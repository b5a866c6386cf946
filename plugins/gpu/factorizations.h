// LU and eigh on a GPU, by the vendor's libraries. This code only enqueues work.

#ifndef PLUGINS_GPU_FACTORIZATIONS_H_
#define PLUGINS_GPU_FACTORIZATIONS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "plugins/gpu/launch.h"
#include "plugins/kernels/factorizations.h"

namespace jaxlib_kernels {

// The resources that XLA gives one call. Both functions throw on failure.
struct Device {
  gpu::Stream stream;
  std::function<void*(std::size_t bytes)> allocate;
  void (*check)(gpu::Status);

  // Never returns null: a library may reject a null workspace even if its size is zero.
  template <typename T>
  T* Allocate(std::int64_t count) const {
    return static_cast<T*>(allocate(std::max<std::int64_t>(count, 1) * sizeof(T)));
  }

  template <typename Work>
  void Run(const Work& work) const {
    check(Launch(stream, work));
  }
};

template <typename T>
void Solve(const Device& device, const Lu<T>& work);

template <typename T>
void Solve(const Device& device, const Eigh<T>& work);

}  // namespace jaxlib_kernels

#endif  // PLUGINS_GPU_FACTORIZATIONS_H_
