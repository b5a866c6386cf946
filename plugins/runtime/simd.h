// Compiles part of a kernel for several instruction sets, and runs the best one that the CPU has.

#ifndef PLUGINS_RUNTIME_SIMD_H_
#define PLUGINS_RUNTIME_SIMD_H_

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <type_traits>

// Marks a function that becomes part of its caller, and so shares the caller's instruction set.
#define JAXLIB_BUILDER_INLINE __attribute__((always_inline)) inline

namespace jaxlib_builder {

// The baseline is whatever the build's own options allow. It is the only choice on aarch64.
enum class Simd { kBaseline, kAvx2, kAvx512 };

// The functions that choose are inlined, so that the linker has no copy of them to take from a
// library that was compiled for a later CPU.

JAXLIB_BUILDER_INLINE const char* NameOf(Simd simd) {
  constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<int>(simd)];
}

namespace simd_internal {

JAXLIB_BUILDER_INLINE Simd BestOfThisMachine() {
#if defined(__x86_64__)
  // These also ask whether the operating system saves the wider registers.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? Simd::kAvx512 : Simd::kAvx2;
  }
#endif
  return Simd::kBaseline;
}

JAXLIB_BUILDER_INLINE std::optional<Simd> BestUpTo(const char* limit) {
  if (!limit || !*limit) return BestOfThisMachine();
  for (const Simd simd : {Simd::kBaseline, Simd::kAvx2, Simd::kAvx512}) {
    if (std::strcmp(limit, NameOf(simd)) == 0) return std::min(simd, BestOfThisMachine());
  }
  return std::nullopt;
}

// Only these functions have wider instructions, and their names say so. A function that is not
// inlined into them is compiled for the baseline, so the linker may keep any copy of it.

#if defined(__x86_64__)
template <typename Body>
[[gnu::target("avx2,fma"), gnu::flatten]] auto WithAvx2(Body& body) {
  return body(std::integral_constant<int, 32>{});
}

template <typename Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl"), clang::min_vector_width(512),
  gnu::flatten]] auto
WithAvx512(Body& body) {
  return body(std::integral_constant<int, 64>{});
}
#endif

#if defined(__AVX__)
constexpr int kBaselineBytes = 32;
#else
constexpr int kBaselineBytes = 16;
#endif

}  // namespace simd_internal

// Returns what WithBestSimd uses, or nothing if JAXLIB_BUILDER_MAX_SIMD names no instruction set.
JAXLIB_BUILDER_INLINE std::optional<Simd> ChosenSimd() {
  static const auto chosen = simd_internal::BestUpTo(std::getenv("JAXLIB_BUILDER_MAX_SIMD"));
  return chosen;
}

// Returns `body(bytes)`, compiled for the chosen instruction set. `bytes` is the width of a vector
// register, as a std::integral_constant.
template <typename Body>
auto WithBestSimd(Body body) {
  const std::optional<Simd> simd = ChosenSimd();
  if (!simd) {
    throw std::runtime_error("JAXLIB_BUILDER_MAX_SIMD must be baseline, avx2, avx512 or empty.");
  }
#if defined(__x86_64__)
  if (simd == Simd::kAvx512) return simd_internal::WithAvx512(body);
  if (simd == Simd::kAvx2) return simd_internal::WithAvx2(body);
#endif
  return body(std::integral_constant<int, simd_internal::kBaselineBytes>{});
}

}  // namespace jaxlib_builder

#endif  // PLUGINS_RUNTIME_SIMD_H_
