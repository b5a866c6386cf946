#ifndef PLUGINS_RUNTIME_HOST_DEVICE_H_
#define PLUGINS_RUNTIME_HOST_DEVICE_H_

// Marks a function that compiles for the CPU and, under a device compiler, for the GPU too.
#if defined(__CUDACC__) || defined(__HIP__)
#define JAXLIB_BUILDER_HOST_DEVICE __host__ __device__
#else
#define JAXLIB_BUILDER_HOST_DEVICE
#endif

#endif  // PLUGINS_RUNTIME_HOST_DEVICE_H_
