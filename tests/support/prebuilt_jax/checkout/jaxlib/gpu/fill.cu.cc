#include "absl/status/status.h"  // nvcc cannot read this without help.
#include "third_party/gpus/cuda/include/cuda_runtime.h"

__global__ void Fill(int* out) { *out = 7; }

int LaunchFill() {
  Fill<<<1, 1>>>(nullptr);
  return cudaGetLastError();
}
