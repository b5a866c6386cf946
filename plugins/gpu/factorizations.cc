#include "plugins/gpu/factorizations.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "plugins/gpu/math_libraries.h"

namespace jaxlib_kernels {
namespace {

// An eigensolver's workspace is several times its matrices.
constexpr std::int64_t kMostEighElements = 1 << 24;

// The batched Jacobi routine is made for small matrices. Divide and conquer is for larger ones.
constexpr int kMostJacobiRows = 32;

// `count` column-major matrices on the device, each with its int in `info`.
template <typename T>
struct Problem {
  std::int64_t count;
  int rows, columns;
  T* matrices;
  int* info;

  T* matrix(std::int64_t i) const { return matrices + i * rows * columns; }

  // How many to give a batched routine at once. cusolverDnXsyevBatched refuses a batch much above
  // 32,000, and the others count elements and workspace in ints.
  int MostPerCall(std::int64_t most_elements) const {
    return std::clamp<std::int64_t>(std::min(most_elements / (rows * columns), count), 1, 16384);
  }

  template <typename Function>
  void InCallsOf(int step, Function call) const {
    for (std::int64_t i = 0; i < count; i += step) call(i, std::min<std::int64_t>(step, count - i));
  }
};

template <typename T>
Problem<T> MakeProblem(const Device& device, std::int64_t count, int rows, int columns) {
  return {count, rows, columns, device.Allocate<T>(count * rows * columns),
          device.Allocate<int>(count)};
}

template <typename T>
void GetrfBatched(const Device& device, const Problem<T>& problem, int* pivots) {
  const int n = problem.rows;
  T** const pointers = device.Allocate<T*>(problem.count);
  device.Run(PointToMatrices<T>{problem.count, n * n, problem.matrices, pointers});
  const Blas handle(device.stream);
  problem.InCallsOf(problem.MostPerCall(INT32_MAX), [&](std::int64_t i, int count) {
    Call(ForType<T>(blas::SgetrfBatched, blas::DgetrfBatched), handle, n, pointers + i, n,
         pivots + i * n, problem.info + i, count);
  });
}

template <typename T>
void GetrfOneByOne(const Device& device, const Problem<T>& problem, int* pivots) {
  const int m = problem.rows, n = problem.columns;
  const Solver handle(device.stream);
  int size = 0;
  Call(ForType<T>(solver::Sgetrf_bufferSize, solver::Dgetrf_bufferSize), handle, m, n,
       problem.matrices, m, &size);
  T* const workspace = device.Allocate<T>(size);
  for (std::int64_t i = 0; i < problem.count; ++i) {
    Call(ForType<T>(solver::Sgetrf, solver::Dgetrf), handle, m, n, problem.matrix(i), m, workspace,
#if defined(JAXLIB_BUILDER_ROCM)
         size,
#endif
         pivots + i * std::min(m, n), problem.info + i);
  }
}

// Its default options sort the eigenvalues and iterate to machine precision.
template <typename T>
void SyevjBatched(const Device& device, const Problem<T>& problem, T* values) {
  const int n = problem.rows, step = problem.MostPerCall(kMostEighElements);
  const Solver handle(device.stream);
  const Scoped<JacobiOptions, solver::CreateSyevjInfo, solver::DestroySyevjInfo> options;
  T* workspace = nullptr;
  int allocated = -1;
  problem.InCallsOf(step, [&](std::int64_t i, int count) {
    int size = 0;
    Call(ForType<T>(solver::SsyevjBatched_bufferSize, solver::DsyevjBatched_bufferSize), handle,
         kWithVectors, kLower, n, problem.matrix(i), n, values + i * n, &size, options, count);
    if (size > allocated) workspace = device.Allocate<T>(allocated = size);
    Call(ForType<T>(solver::SsyevjBatched, solver::DsyevjBatched), handle, kWithVectors, kLower, n,
         problem.matrix(i), n, values + i * n, workspace, size, problem.info + i, options, count);
  });
}

template <typename T>
void SyevdOneByOne(const Device& device, const Problem<T>& problem, T* values) {
  const int n = problem.rows;
  const Solver handle(device.stream);
  int size = 0;
  Call(ForType<T>(solver::Ssyevd_bufferSize, solver::Dsyevd_bufferSize), handle, kWithVectors,
       kLower, n, problem.matrices, n, values, &size);
  T* const workspace = device.Allocate<T>(size);
  for (std::int64_t i = 0; i < problem.count; ++i) {
    Call(ForType<T>(solver::Ssyevd, solver::Dsyevd), handle, kWithVectors, kLower, n,
         problem.matrix(i), n, values + i * n, workspace, size, problem.info + i);
  }
}

#if defined(JAXLIB_BUILDER_CUDA)
template <typename T>
void XsyevBatched(const Device& device, const Problem<T>& problem, T* values) {
  constexpr std::size_t kLargestWorkspace = 256 << 20;
  constexpr cudaDataType kType = sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
  const int n = problem.rows;
  const Solver handle(device.stream);
  const Scoped<cusolverDnParams_t, solver::CreateParams, solver::DestroyParams> options;
  std::size_t device_bytes = 0, host_bytes = 0, allocated = 0;
  const auto measure = [&](int count) {
    Call(solver::XsyevBatched_bufferSize, handle, options, kWithVectors, kLower, n, kType,
         problem.matrices, n, kType, values, kType, &device_bytes, &host_bytes, count);
    return device_bytes;
  };
  // The workspace can be far larger than the matrices.
  int step = problem.MostPerCall(kMostEighElements);
  while (step > 1 && measure(step) > kLargestWorkspace) step = (step + 1) / 2;
  char* workspace = nullptr;
  std::vector<char> host;
  problem.InCallsOf(step, [&](std::int64_t i, int count) {
    if (measure(count) > allocated || !workspace)
      workspace = device.Allocate<char>(allocated = device_bytes);
    host.resize(std::max({host.size(), host_bytes, std::size_t{1}}));
    // cuSOLVER 11.7.1 reads parts of the workspace that it has not written.
    device.check(cudaMemsetAsync(workspace, 0, device_bytes, device.stream));
    Call(solver::XsyevBatched, handle, options, kWithVectors, kLower, n, kType, problem.matrix(i),
         n, kType, values + i * n, kType, workspace, device_bytes, host.data(), host_bytes,
         problem.info + i, count);
  });
}
#endif

template <typename T>
void Syev(const Device& device, const Problem<T>& problem, T* values) {
#if defined(JAXLIB_BUILDER_CUDA)
  if (solver::XsyevBatched.available()) return XsyevBatched(device, problem, values);
#endif
  (problem.rows <= kMostJacobiRows ? SyevjBatched<T> : SyevdOneByOne<T>)(device, problem, values);
}

}  // namespace

template <typename T>
void Solve(const Device& device, const Lu<T>& work) {
  const std::int64_t m = work.rows, n = work.columns, elements = work.count * m * n;
  if (elements > 0) {
    const Problem<T> problem = MakeProblem<T>(device, work.count, m, n);
    device.Run(Transpose<T>{elements, m, n, work.matrices, problem.matrices});
    // The batched routine takes only square matrices, and is slow for a few large ones.
    const bool batched = m == n && work.count > 1 && n <= 128 * work.count;
    (batched ? GetrfBatched<T> : GetrfOneByOne<T>)(device, problem, work.pivots);
    // `info` would only say that a matrix is singular, and its factors are complete even then.
    device.Run(Transpose<T>{elements, n, m, problem.matrices, work.factors});
    device.Run(CountFromZero{work.count * work.swaps(), work.pivots});
  }
  device.Run(work.Permute());
}

template <typename T>
void Solve(const Device& device, const Eigh<T>& work) {
  const std::int64_t n = work.size, elements = work.count * n * n;
  if (elements == 0) return;
  const Problem<T> problem = MakeProblem<T>(device, work.count, n, n);
  T* const largest = device.Allocate<T>(work.count * n);
  T* const scales = device.Allocate<T>(work.count);
  device.Run(LargestInRow<T>{work.count * n, n, work.matrices, largest});
  device.Run(ChooseScale<T>{work.count, n, largest, scales});
  device.Run(PrepareEigh<T>{elements, n, work.matrices, scales, problem.matrices});
  Syev(device, problem, work.values);
  device.Run(RejectNonFinite<T>{elements, n, work.matrices, problem.info});
  device.Run(FinishEigh<T>{elements, n, problem.matrices, scales, problem.info, work.values,
                           work.vectors});
}

template void Solve(const Device&, const Lu<float>&);
template void Solve(const Device&, const Lu<double>&);
template void Solve(const Device&, const Eigh<float>&);
template void Solve(const Device&, const Eigh<double>&);

}  // namespace jaxlib_kernels
