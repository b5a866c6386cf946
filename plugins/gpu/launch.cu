#include <algorithm>
#include <cstdint>

#include "plugins/gpu/launch.h"
#include "plugins/kernels/csr_matvec.h"
#include "plugins/kernels/factorizations.h"
#include "plugins/kernels/lu_pivots.h"
#include "plugins/kernels/threefry.h"
#include "plugins/runtime/grid.h"

namespace jaxlib_kernels {

struct ThreadBlock {
  unsigned rank, size;

  JAXLIB_BUILDER_HOST_DEVICE void Wait() const {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    __syncthreads();
#endif
  }
};

template <typename Work>
__global__ void TeamKernel(Work work) {
  for (std::int64_t i = blockIdx.x; i < work.count; i += gridDim.x) {
    work(i, ThreadBlock{threadIdx.x, blockDim.x});
  }
}

template <typename Work>
gpu::Status Launch(gpu::Stream stream, const Work& work) {
  return gpu::ForEach(stream, work.count, work);
}

template <typename T>
gpu::Status LaunchInTeams(gpu::Stream stream, const CholeskyUpdate<T>& work) {
  if (work.count == 0) return gpu::kSuccess;  // An empty grid is a launch error.
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(work.count, 65535));
  const auto threads = static_cast<unsigned>(std::min<std::int64_t>(work.size, 256));
  gpu::ForgetEarlierErrors();
  TeamKernel<<<blocks, threads, 0, stream>>>(work);
  return gpu::LastStatus();
}

template gpu::Status Launch(gpu::Stream, const CountFromZero&);
template gpu::Status Launch(gpu::Stream, const LuPivotsToPermutation&);
template gpu::Status Launch(gpu::Stream, const Threefry2x32&);

#define INSTANTIATE(T)                                                 \
  template gpu::Status Launch(gpu::Stream, const ChooseScale<T>&);     \
  template gpu::Status Launch(gpu::Stream, const CsrMatvec<T>&);       \
  template gpu::Status Launch(gpu::Stream, const FinishEigh<T>&);      \
  template gpu::Status Launch(gpu::Stream, const LargestInRow<T>&);    \
  template gpu::Status Launch(gpu::Stream, const PointToMatrices<T>&); \
  template gpu::Status Launch(gpu::Stream, const PrepareEigh<T>&);     \
  template gpu::Status Launch(gpu::Stream, const RejectNonFinite<T>&); \
  template gpu::Status Launch(gpu::Stream, const Transpose<T>&);       \
  template gpu::Status LaunchInTeams(gpu::Stream, const CholeskyUpdate<T>&)

INSTANTIATE(float);
INSTANTIATE(double);

}  // namespace jaxlib_kernels
