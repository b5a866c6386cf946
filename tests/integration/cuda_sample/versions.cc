// Calls into each of CUDA's libraries that need no GPU, for ctypes. Each gives a status.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <cufftXt.h>
#include <cupti.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusolverSp.h>
#include <cusparse.h>
#include <nvrtc.h>
#include <nvtx3/nvToolsExt.h>

#include <thread>

extern "C" {

int cublas(int* major) { return cublasGetProperty(MAJOR_VERSION, major); }
int cublas_lt(int* major) { return cublasLtGetProperty(MAJOR_VERSION, major); }
int cuda_driver(int* version) { return cuDriverGetVersion(version); }
int cudnn(int* major) { return cudnnGetProperty(MAJOR_VERSION, major); }
int cufft(int* major) { return cufftGetProperty(MAJOR_VERSION, major); }
int cupti(uint32_t* version) { return cuptiGetVersion(version); }
int curand(int* major) { return curandGetProperty(MAJOR_VERSION, major); }
int cusolver(int* major) { return cusolverGetProperty(MAJOR_VERSION, major); }
int cusparse(int* major) { return cusparseGetProperty(MAJOR_VERSION, major); }

// From a thread that Python does not know, as XLA's are.
int nvrtc(int* major) {
  int status, minor;
  std::thread([&] { status = nvrtcVersion(major, &minor); }).join();
  return status;
}

int nvrtc_compile(int* ptx_size) {
  nvrtcProgram program;
  const char* source = "__global__ void Fill(int* out) { *out = 7; }";
  int status = nvrtcCreateProgram(&program, source, "fill.cu", 0, nullptr, nullptr);
  if (status == 0) status = nvrtcCompileProgram(program, 0, nullptr);
  size_t size = 0;
  if (status == 0) status = nvrtcGetPTXSize(program, &size);
  *ptx_size = size;
  return status;
}

int nvtx(int* depth) {
  *depth = nvtxRangePushA("range");
  nvtxRangePop();
  return 0;
}

size_t cudnn_version() { return cudnnGetVersion(); }

const char* cublas_text() { return cublasGetStatusString(CUBLAS_STATUS_NOT_INITIALIZED); }

const char* driver_text() {
  const char* text = nullptr;
  cuGetErrorString(CUDA_ERROR_NO_DEVICE, &text);
  return text;
}

// Integers in registers and on the stack, and floating-point numbers.
int many_arguments() {
  return cublasSgemm(reinterpret_cast<cublasHandle_t>(1), CUBLAS_OP_T, CUBLAS_OP_C, 4, 5, 6,
                     nullptr, nullptr, 9, nullptr, 11, nullptr, nullptr, 14);
}

int floating_arguments() { return curandGenerateNormalDouble(nullptr, nullptr, 3, 0.25, 8.0); }

}  // extern "C"
