// A GPU that is the CPU: launches are loops, and device memory is the heap.

#include <pthread.h>

#include <cstring>
#include <thread>
#include <vector>

#include "plugins/gpu/factorizations.h"
#include "plugins/kernels/cholesky_update_ffi.h"
#include "plugins/kernels/factorizations_ffi.h"
#include "plugins/runtime/registry.h"

extern "C" cudaError_t __wrap_cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t) {
  std::memset(memory, value, bytes);
  return cudaSuccess;
}

namespace jaxlib_kernels {

// The linker prefers these to the templates' instances in launch.cu. They count down, since a GPU
// promises no order.
#define ON_THE_HOST(Work)                                \
  template <>                                            \
  gpu::Status Launch(gpu::Stream, const Work& work) {    \
    for (std::int64_t i = work.count; i-- > 0;) work(i); \
    return gpu::kSuccess;                                \
  }
#define BOTH_ON_THE_HOST(Work) ON_THE_HOST(Work<float>) ON_THE_HOST(Work<double>)

ON_THE_HOST(CountFromZero)
ON_THE_HOST(LuPivotsToPermutation)
BOTH_ON_THE_HOST(ChooseScale)
BOTH_ON_THE_HOST(FinishEigh)
BOTH_ON_THE_HOST(LargestInRow)
BOTH_ON_THE_HOST(PointToMatrices)
BOTH_ON_THE_HOST(PrepareEigh)
BOTH_ON_THE_HOST(RejectNonFinite)
BOTH_ON_THE_HOST(Transpose)

// Each type of float has a stream of its own, so that libraries.cc can tell a misplaced handle.
gpu::Stream StreamFor(std::size_t float_size) { return reinterpret_cast<gpu::Stream>(float_size); }

namespace {

template <typename T, template <typename> class Work>
void SolveOnHost(const Work<T>& work) {
  std::vector<std::vector<char>> memory;
  const auto allocate = [&](std::size_t bytes) { return memory.emplace_back(bytes, -1).data(); };
  Solve(Device{StreamFor(sizeof(T)), allocate, [](gpu::Status) {}}, work);
}

ffi::Error LuHandler(Floats a, ffi::Result<Floats> factors, ffi::Result<Indices> pivots,
                     ffi::Result<Indices> permutations) {
  return WithFloatType(a, [&](auto zero) {
    SolveOnHost(DescribeLu<decltype(zero)>(a, *factors, *pivots, *permutations));
  });
}

ffi::Error EighHandler(Floats a, ffi::Result<Floats> values, ffi::Result<Floats> vectors) {
  return WithFloatType(
      a, [&](auto zero) { SolveOnHost(DescribeEigh<decltype(zero)>(a, *values, *vectors)); });
}

struct Team {
  int rank, size;
  pthread_barrier_t* barrier;
  void Wait() const { pthread_barrier_wait(barrier); }
};

ffi::Error CholeskyUpdateHandler(Floats r, Floats w, ffi::Result<Floats> updated) {
  return WithFloatType(r, [&](auto zero) {
    const auto work = DescribeCholeskyUpdate<decltype(zero)>(r, w, *updated);
    pthread_barrier_t barrier;
    const int size = work.count < 100 ? 3 : 1;  // Barriers are slow here.
    pthread_barrier_init(&barrier, nullptr, size);
    std::vector<std::thread> threads;
    for (int rank = 0; rank < size; ++rank) {
      threads.emplace_back([&, rank] {
        for (std::int64_t i = 0; i < work.count; ++i) work(i, Team{rank, size, &barrier});
      });
    }
    for (std::thread& thread : threads) thread.join();
  });
}

JAXLIB_BUILDER_HANDLER("lu", "cpu", LuHandler,
                       ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>().Ret<Indices>().Ret<Indices>());
JAXLIB_BUILDER_HANDLER("eigh", "cpu", EighHandler,
                       ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>().Ret<Floats>());
JAXLIB_BUILDER_HANDLER("cholesky_update", "cpu", CholeskyUpdateHandler,
                       ffi::Ffi::Bind().Arg<Floats>().Arg<Floats>().Ret<Floats>());

}  // namespace
}  // namespace jaxlib_kernels
