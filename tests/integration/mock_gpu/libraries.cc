// cuBLAS and cuSOLVER as their manuals describe them, on SciPy's LAPACK. MOCK_CUSOLVER says which:
// "new" has syevBatched, "old" has syevjBatched and syevd. Without it there are no libraries.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "plugins/cpu/lapack.h"
#include "plugins/gpu/cublas_stubs.h"
#include "plugins/gpu/cusolver_stubs.h"

#define DEMAND(condition) \
  if (!(condition)) throw std::logic_error("The mock library demands " #condition)

namespace jaxlib_kernels {

cudaStream_t StreamFor(std::size_t float_size);

namespace {

constexpr int kMostPerCall = 32768;
constexpr int kMostJacobiRows = 32;
constexpr std::size_t kBytesPerMatrix = 20'000;  // Too much for a whole call's worth of matrices.

// A handle is the stream that it was set to.
int Create(cudaStream_t** handle) {
  std::fputs("created a handle\n", stderr);
  *handle = new cudaStream_t{};
  return 0;
}

int SetStream(cudaStream_t* handle, cudaStream_t stream) {
  *handle = stream;
  return 0;
}

int CreateOptions(int** options) {
  *options = new int;
  return 0;
}

int DestroyOptions(int* options) {
  delete options;
  return 0;
}

template <typename T>
int Getrf(cudaStream_t* handle, int m, int n, T* a, int lda, T* work, int* pivots, int* info) {
  DEMAND(*handle == StreamFor(sizeof(T)) && m > 0 && n > 0 && lda == m && work);
  Scipy<T>().getrf(m, n, a, pivots);
  for (int i = 0; i < std::min(m, n); ++i) ++pivots[i];
  return *info = 0;
}

int GetrfSize(cudaStream_t*, int, int, void*, int, int* size) { return *size = 0; }

template <typename T>
int GetrfBatched(cudaStream_t* handle, int n, T* const* a, int lda, int* pivots, int* info,
                 int count) {
  DEMAND(count > 0 && count <= kMostPerCall);
  for (int i = 0; i < count; ++i) Getrf(handle, n, n, a[i], lda, a[i], pivots + i * n, info + i);
  return 0;
}

template <typename T>
int SolveEach(cudaStream_t* handle, cusolverEigMode_t mode, int n, T* a, int lda, T* values,
              T* work, int size, int* info, int count) {
  DEMAND(*handle == StreamFor(sizeof(T)) && mode == CUSOLVER_EIG_MODE_VECTOR && lda == n);
  DEMAND(count > 0 && count <= kMostPerCall && size >= n * count);
  // Finite, and of a size that can be squared.
  DEMAND(std::all_of(a, a + count * n * n, [](T x) { return std::abs(x) < 2; }));
  for (const T* one = a; one != a + count * n * n; one += n * n) {
    DEMAND(std::any_of(one, one + n * n, [](T x) { return std::abs(x) >= 1; }));
  }
  std::fill_n(work, size, 1);
  for (int i = 0; i < count; ++i) info[i] = !Scipy<T>().syevd(n, a + i * n * n, values + i * n);
  return 0;
}

template <typename T>
int SyevjBatched(cudaStream_t* handle, cusolverEigMode_t mode, cublasFillMode_t, int n, T* a,
                 int lda, T* values, T* work, int size, int* info, int* options, int count) {
  DEMAND(options && n <= kMostJacobiRows);
  return SolveEach(handle, mode, n, a, lda, values, work, size, info, count);
}

template <typename T>
int Syevd(cudaStream_t* handle, cusolverEigMode_t mode, cublasFillMode_t, int n, T* a, int lda,
          T* values, T* work, int size, int* info) {
  DEMAND(n > kMostJacobiRows && size >= 2 * n * n);
  return SolveEach(handle, mode, n, a, lda, values, work, size, info, 1);
}

int SyevdSize(cudaStream_t*, int, int, int n, void*, int, void*, int* size) {
  *size = 2 * n * n;
  return 0;
}

int SyevjSize(cudaStream_t*, int, int, int n, void*, int, void*, int* size, int*, int count) {
  *size = n * count;
  return 0;
}

int Xsyev(cudaStream_t* handle, int* options, cusolverEigMode_t mode, cublasFillMode_t, int64_t n,
          cudaDataType type, void* a, int64_t lda, cudaDataType values_type, void* values,
          cudaDataType compute_type, char* device, size_t device_bytes, char* host,
          size_t host_bytes, int* info, int64_t count) {
  DEMAND(options && type == values_type && type == compute_type && host && host_bytes == 1);
  DEMAND(device_bytes >= kBytesPerMatrix * count && device_bytes <= 256 << 20);
  DEMAND(device[0] == 0 && device[device_bytes - 1] == 0);
  const auto solve = [&](auto* typed) {
    using Pointer = decltype(typed);
    return SolveEach(handle, mode, n, typed, lda, Pointer(values), Pointer(device), n * count, info,
                     count);
  };
  return type == CUDA_R_32F ? solve(static_cast<float*>(a)) : solve(static_cast<double*>(a));
}

int XsyevSize(cudaStream_t*, int*, int, int, int64_t, int, void*, int64_t, int, void*, int,
              size_t* device_bytes, size_t* host_bytes, int64_t count) {
  *device_bytes = kBytesPerMatrix * count;
  *host_bytes = 1;
  return 0;
}

#define PROVIDE(name, stub, mock) \
  name::library.Provide(name::stub.symbol(), reinterpret_cast<void*>(&mock))

[[maybe_unused]] const bool provided = [] {
  const char* const version = std::getenv("MOCK_CUSOLVER");
  if (!version) return false;
  PROVIDE(blas, Create, Create);
  PROVIDE(blas, SetStream, SetStream);
  PROVIDE(blas, SgetrfBatched, GetrfBatched<float>);
  PROVIDE(blas, DgetrfBatched, GetrfBatched<double>);
  PROVIDE(solver, Create, Create);
  PROVIDE(solver, SetStream, SetStream);
  PROVIDE(solver, Sgetrf, Getrf<float>);
  PROVIDE(solver, Dgetrf, Getrf<double>);
  PROVIDE(solver, Sgetrf_bufferSize, GetrfSize);
  PROVIDE(solver, Dgetrf_bufferSize, GetrfSize);
  if (version == std::string("new")) {
    PROVIDE(solver, CreateParams, CreateOptions);
    PROVIDE(solver, DestroyParams, DestroyOptions);
    PROVIDE(solver, XsyevBatched, Xsyev);
    PROVIDE(solver, XsyevBatched_bufferSize, XsyevSize);
  } else {
    PROVIDE(solver, Ssyevd, Syevd<float>);
    PROVIDE(solver, Dsyevd, Syevd<double>);
    PROVIDE(solver, Ssyevd_bufferSize, SyevdSize);
    PROVIDE(solver, Dsyevd_bufferSize, SyevdSize);
    PROVIDE(solver, CreateSyevjInfo, CreateOptions);
    PROVIDE(solver, DestroySyevjInfo, DestroyOptions);
    PROVIDE(solver, SsyevjBatched, SyevjBatched<float>);
    PROVIDE(solver, DsyevjBatched, SyevjBatched<double>);
    PROVIDE(solver, SsyevjBatched_bufferSize, SyevjSize);
    PROVIDE(solver, DsyevjBatched_bufferSize, SyevjSize);
  }
  return true;
}();

}  // namespace
}  // namespace jaxlib_kernels
