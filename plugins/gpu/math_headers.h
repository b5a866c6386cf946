// The vendor's BLAS and solver headers, and one set of names for their types and constants. The
// functions get theirs, `blas::` and `solver::`, from the stubs that BUILD.bazel lists.

#ifndef PLUGINS_GPU_MATH_HEADERS_H_
#define PLUGINS_GPU_MATH_HEADERS_H_

#include "plugins/runtime/vendor.h"

#if defined(JAXLIB_BUILDER_CUDA)

#include <cublas_v2.h>
#include <cusolverDn.h>

// Headers before CUDA 12.6.2 lack these, but the library that is found at run time may not.
extern "C" {
cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                                   cusolverEigMode_t, cublasFillMode_t, int64_t n,
                                                   cudaDataType, const void* a, int64_t lda,
                                                   cudaDataType, const void* w,
                                                   cudaDataType compute, size_t* device_bytes,
                                                   size_t* host_bytes, int64_t count);
cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                        cublasFillMode_t, int64_t n, cudaDataType, void* a,
                                        int64_t lda, cudaDataType, void* w, cudaDataType compute,
                                        void* device, size_t device_bytes, void* host,
                                        size_t host_bytes, int* info, int64_t count);
}

namespace jaxlib_kernels {
using BlasHandle = cublasHandle_t;
using SolverHandle = cusolverDnHandle_t;
using JacobiOptions = syevjInfo_t;
inline constexpr auto kWithVectors = CUSOLVER_EIG_MODE_VECTOR;
inline constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;
}  // namespace jaxlib_kernels

#else

#include <hipblas/hipblas.h>
#include <hipsolver/hipsolver.h>

// hipSOLVER's soname first changed with its version 3, in ROCm 7.
#if hipsolverVersionMajor < 3
#define JAXLIB_KERNELS_HIPSOLVER_ABI 0
#else
#define JAXLIB_KERNELS_HIPSOLVER_ABI 1
#endif

namespace jaxlib_kernels {
using BlasHandle = hipblasHandle_t;
using SolverHandle = hipsolverHandle_t;
using JacobiOptions = hipsolverSyevjInfo_t;
inline constexpr auto kWithVectors = HIPSOLVER_EIG_MODE_VECTOR;
inline constexpr auto kLower = HIPSOLVER_FILL_MODE_LOWER;
}  // namespace jaxlib_kernels

#endif

#endif  // PLUGINS_GPU_MATH_HEADERS_H_
