// Defines the device functions that HIP 5's headers call and the locked, newer device libraries
// lack. Every device source includes it. Assembler names keep it independent of those headers'
// declarations, which differ between releases.

#ifndef TOOLCHAINS_ROCM_HIP5_DEVICE_FUNCTIONS_H_
#define TOOLCHAINS_ROCM_HIP5_DEVICE_FUNCTIONS_H_

#if defined(__HIP_DEVICE_COMPILE__)

#define JAXLIB_BUILDER_DEFINE(result, name, ...)         \
  __device__ result name(__VA_ARGS__) __asm("__" #name); \
  __device__ __attribute__((weak)) result name(__VA_ARGS__)

#define JAXLIB_BUILDER_FENCE(scope)                                              \
  (order == __ATOMIC_ACQUIRE   ? __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope) \
   : order == __ATOMIC_RELEASE ? __builtin_amdgcn_fence(__ATOMIC_RELEASE, scope) \
                               : __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, scope))

namespace jaxlib_builder::hip5 {

// Behind __syncthreads and __threadfence.
JAXLIB_BUILDER_DEFINE(void, atomic_work_item_fence, unsigned, unsigned order, unsigned scope) {
  if (scope == __OPENCL_MEMORY_SCOPE_WORK_GROUP) return JAXLIB_BUILDER_FENCE("workgroup");
  if (scope == __OPENCL_MEMORY_SCOPE_DEVICE) return JAXLIB_BUILDER_FENCE("agent");
  JAXLIB_BUILDER_FENCE("");  // The whole system.
}

// Behind hrcp and h2rcp.
JAXLIB_BUILDER_DEFINE(_Float16, llvm_amdgcn_rcp_f16, _Float16 x) { return 1 / x; }

// Behind __uint2float_rz and its likes. For an unsigned number, towards zero is downwards.
JAXLIB_BUILDER_DEFINE(float, ocml_cvtrtz_f32_u32, unsigned x) { return __uint2float_rd(x); }
JAXLIB_BUILDER_DEFINE(float, ocml_cvtrtz_f32_u64, unsigned long x) { return __ull2float_rd(x); }
JAXLIB_BUILDER_DEFINE(double, ocml_cvtrtz_f64_u64, unsigned long x) { return __ull2double_rd(x); }

// In the older headers, these two call intrinsics that LLVM has dropped.
#if HIP_VERSION_MINOR < 7
#define atomicInc(address, most) \
  __builtin_amdgcn_atomic_inc32(address, most, __ATOMIC_RELAXED, "agent")
#define atomicDec(address, most) \
  __builtin_amdgcn_atomic_dec32(address, most, __ATOMIC_RELAXED, "agent")
#endif

}  // namespace jaxlib_builder::hip5

#undef JAXLIB_BUILDER_DEFINE
#undef JAXLIB_BUILDER_FENCE

#endif  // defined(__HIP_DEVICE_COMPILE__)

#endif  // TOOLCHAINS_ROCM_HIP5_DEVICE_FUNCTIONS_H_
