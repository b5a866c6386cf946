#include "plugins/runtime/startup.h"

#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

using Initializer = void (*)();
extern "C" const Initializer jaxlib_builder_initializers[], jaxlib_builder_initializers_end[];

// The linker defines these around the names that toolchains/cc/cpu_note_*.h put in the objects.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char __start_jaxlib_builder_cpu[];
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char __stop_jaxlib_builder_cpu[];

namespace jaxlib_builder {

// Not inlined, since it may hold instructions that its caller has yet to check for.
[[gnu::noinline]] static void RunInitializers() {
  [[maybe_unused]] static const bool done = [] {
    for (auto* run = jaxlib_builder_initializers; run != jaxlib_builder_initializers_end; ++run) {
      (*run)();
    }
    return true;
  }();
}

namespace {

#if defined(__x86_64__)

enum Register { kEax, kEbx, kEcx, kEdx };

// The bits of XCR0 that say the operating system saves these registers.
constexpr unsigned kYmm = 0x06, kZmm = 0xe6;
constexpr unsigned kExtended = 0x80000000;

struct Feature {
  const char* name;
  unsigned leaf, subleaf;
  Register reg;
  int bit;
  unsigned saved_state = 0;
};

// Each name in cpu_note_x86_64.h, with its place in the answer to CPUID.
constexpr Feature kFeatures[] = {
    {"SSE3", 1, 0, kEcx, 0},
    {"SSSE3", 1, 0, kEcx, 9},
    {"SSE4_1", 1, 0, kEcx, 19},
    {"SSE4_2", 1, 0, kEcx, 20},
    {"SSE4A", kExtended + 1, 0, kEcx, 6},
    {"POPCNT", 1, 0, kEcx, 23},
    {"LZCNT", kExtended + 1, 0, kEcx, 5},
    {"MOVBE", 1, 0, kEcx, 22},
    {"BMI", 7, 0, kEbx, 3},
    {"BMI2", 7, 0, kEbx, 8},
    {"ADX", 7, 0, kEbx, 19},
    {"TBM", kExtended + 1, 0, kEcx, 21},
    {"GFNI", 7, 0, kEcx, 8},
    {"AVX", 1, 0, kEcx, 28, kYmm},
    {"F16C", 1, 0, kEcx, 29, kYmm},
    {"FMA", 1, 0, kEcx, 12, kYmm},
    {"FMA4", kExtended + 1, 0, kEcx, 16, kYmm},
    {"XOP", kExtended + 1, 0, kEcx, 11, kYmm},
    {"AVX2", 7, 0, kEbx, 5, kYmm},
    {"AVXVNNI", 7, 1, kEax, 4, kYmm},
    {"AVXIFMA", 7, 1, kEax, 23, kYmm},
    {"AVX512F", 7, 0, kEbx, 16, kZmm},
    {"AVX512DQ", 7, 0, kEbx, 17, kZmm},
    {"AVX512IFMA", 7, 0, kEbx, 21, kZmm},
    {"AVX512CD", 7, 0, kEbx, 28, kZmm},
    {"AVX512BW", 7, 0, kEbx, 30, kZmm},
    {"AVX512VL", 7, 0, kEbx, 31, kZmm},
    {"AVX512VBMI", 7, 0, kEcx, 1, kZmm},
    {"AVX512VBMI2", 7, 0, kEcx, 6, kZmm},
    {"AVX512VNNI", 7, 0, kEcx, 11, kZmm},
    {"AVX512BITALG", 7, 0, kEcx, 12, kZmm},
    {"AVX512VPOPCNTDQ", 7, 0, kEcx, 14, kZmm},
    {"AVX512BF16", 7, 1, kEax, 5, kZmm},
    {"AVX512FP16", 7, 0, kEdx, 23, kZmm},
};

JAXLIB_BUILDER_ANY_CPU unsigned Cpuid(unsigned leaf, unsigned subleaf, Register reg) {
  unsigned answer[4];
  __cpuid(leaf & kExtended, answer[kEax], answer[kEbx], answer[kEcx], answer[kEdx]);
  if (leaf > answer[kEax]) return 0;  // This CPU does not have that leaf.
  __cpuid_count(leaf, subleaf, answer[kEax], answer[kEbx], answer[kEcx], answer[kEdx]);
  return answer[reg];
}

JAXLIB_BUILDER_ANY_CPU unsigned SavedState() {
  if (!(Cpuid(1, 0, kEcx) & bit_OSXSAVE)) return 0;
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

JAXLIB_BUILDER_ANY_CPU bool IsUsable(const Feature& feature) {
  const bool in_cpu = Cpuid(feature.leaf, feature.subleaf, feature.reg) >> feature.bit & 1;
  return in_cpu && !(feature.saved_state & ~SavedState());
}

#elif defined(__aarch64__)

struct Feature {
  const char* name;
  unsigned long entry;
  int bit;
};

// Each name in cpu_note_aarch64.h, with its place in what Linux tells a process of the CPU.
constexpr Feature kFeatures[] = {
    {"CRC32", AT_HWCAP, 7},    {"ATOMICS", AT_HWCAP, 8},   {"FPHP", AT_HWCAP, 9},
    {"ASIMDHP", AT_HWCAP, 10}, {"ASIMDRDM", AT_HWCAP, 12}, {"JSCVT", AT_HWCAP, 13},
    {"FCMA", AT_HWCAP, 14},    {"LRCPC", AT_HWCAP, 15},    {"SHA3", AT_HWCAP, 17},
    {"ASIMDDP", AT_HWCAP, 20}, {"SVE", AT_HWCAP, 22},      {"ASIMDFHM", AT_HWCAP, 23},
    {"SVE2", AT_HWCAP2, 1},    {"FRINT", AT_HWCAP2, 8},    {"I8MM", AT_HWCAP2, 13},
    {"BF16", AT_HWCAP2, 14},   {"SME", AT_HWCAP2, 23},
};

JAXLIB_BUILDER_ANY_CPU bool IsUsable(const Feature& feature) {
  return getauxval(feature.entry) >> feature.bit & 1;
}

#endif

JAXLIB_BUILDER_ANY_CPU bool IsRequired(const char* name) {
  const char* noted = __start_jaxlib_builder_cpu;
  for (; noted < __stop_jaxlib_builder_cpu; noted += strlen(noted) + 1) {
    if (strcmp(noted, name) == 0) return true;
  }
  return false;
}

JAXLIB_BUILDER_ANY_CPU void Append(char* list, const char* name) {
  strcat(strcat(list, *list ? ", " : ""), name);
}

}  // namespace

JAXLIB_BUILDER_ANY_CPU void CheckCpu(CpuFeatures& features) {
  features.required[0] = features.missing[0] = '\0';
  for (const Feature& feature : kFeatures) {
    if (!IsRequired(feature.name)) continue;
    Append(features.required, feature.name);
    if (!IsUsable(feature)) Append(features.missing, feature.name);
  }
}

}  // namespace jaxlib_builder

JAXLIB_BUILDER_ANY_CPU const char* JaxlibBuilderStart() {
  jaxlib_builder::CpuFeatures features;
  jaxlib_builder::CheckCpu(features);
  if (features.missing[0] == '\0') {
    jaxlib_builder::RunInitializers();
    return "";
  }
  static char refusal[sizeof features.missing + 256];
  snprintf(refusal, sizeof refusal,
           "This wheel was built with instructions that this CPU lacks: %s. Build it with "
           "--target_cpu_features=default, and no -m option that adds them.",
           features.missing);
  return refusal;
}
