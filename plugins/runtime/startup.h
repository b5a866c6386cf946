// What a library does before any code that was compiled for a particular CPU may run.

#ifndef PLUGINS_RUNTIME_STARTUP_H_
#define PLUGINS_RUNTIME_STARTUP_H_

// Marks a function that runs on every CPU, whatever -m options the build has. It may call only the
// C library and other functions so marked. Turning off SSE3 turns off AVX too.
#if defined(__x86_64__)
#define JAXLIB_BUILDER_ANY_CPU \
  __attribute__((target("no-sse3,no-bmi,no-bmi2,no-lzcnt,no-movbe,no-popcnt,no-tbm")))
#elif defined(__aarch64__)
#define JAXLIB_BUILDER_ANY_CPU __attribute__((target("nosve")))
#else
#define JAXLIB_BUILDER_ANY_CPU
#endif

namespace jaxlib_builder {

// Names of instruction sets, with ", " between them.
struct CpuFeatures {
  char required[512];  // Those that any linked source was compiled for.
  char missing[512];   // Those of them that this CPU or its operating system lacks.
};

JAXLIB_BUILDER_ANY_CPU void CheckCpu(CpuFeatures& features);

}  // namespace jaxlib_builder

// Returns why this CPU cannot run the library. If it can, it returns an empty text, having run
// once the static initializers that startup.lds kept from the dynamic loader.
extern "C" JAXLIB_BUILDER_ANY_CPU const char* JaxlibBuilderStart();

#endif  // PLUGINS_RUNTIME_STARTUP_H_
