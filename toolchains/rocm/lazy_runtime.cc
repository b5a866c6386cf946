// Stands in for libamdhip64, which has no static form, so that a ROCm extension imports on a
// machine without ROCm. The library is opened at the first call of one of its functions.
//
// HIP's own declarations are left out on purpose: each stub passes on its argument registers and
// its stack untouched, whatever the function's real type is.

#include <dlfcn.h>
#include <hip/hip_version.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "toolchains/vendor/python_path.h"

#define JAXLIB_BUILDER_PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, double x, double y
#define JAXLIB_BUILDER_ARGUMENTS a, b, c, d, e, f, x, y

namespace {

using Word = std::uintptr_t;
using Function = Word (*)(JAXLIB_BUILDER_PARAMETERS);

constexpr int kNotLoaded = 303;  // hipErrorSharedObjectInitFailed

// Why a stub on this thread last returned kNotLoaded.
thread_local std::string failure;

// Each device source registers its code as the extension loads. Those calls are queued here.
using Registration = std::function<void(void* library)>;
std::vector<Registration>& Registrations() {
  static std::vector<Registration> registrations;
  return registrations;
}

struct Library {
  std::string name = "libamdhip64.so." + std::to_string(HIP_VERSION_MAJOR);
  void* handle = nullptr;
  std::string error;
};

// The files to try, in order: AMD's Python package, the system's folders, AMD's installation.
std::vector<std::string> Candidates(const std::string& soname) {
  std::vector<std::string> files;
  for (const std::string& folder : jaxlib_builder::PythonPath()) {
    const std::string file = folder + "/_rocm_sdk_core/lib/" + soname;
    if (access(file.c_str(), F_OK) == 0) files.push_back(file);
  }
  files.push_back(soname);
  if (const char* rocm = std::getenv("ROCM_PATH")) files.push_back(rocm + ("/lib/" + soname));
  files.push_back("/opt/rocm/lib/" + soname);
  return files;
}

Library Open() {
  Library library;
  // XLA's streams mean nothing to a second copy of the runtime, so JAX's own comes first.
  library.handle = dlopen(library.name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  for (const std::string& file : Candidates(library.name)) {
    if (!library.handle) library.handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library.handle && library.error.empty()) library.error = dlerror();
  }
  if (library.handle) {
    for (const auto& registration : Registrations()) registration(library.handle);
  }
  return library;
}

[[gnu::noinline]] Function Find(const char* name, std::atomic<Function>& found) {
  static const Library library = Open();
  if (!library.handle) {
    failure = "Cannot load " + library.name + " (" + library.error +
              "). Install the HIP runtime, or set ROCM_PATH.";
  } else if (const auto function = reinterpret_cast<Function>(dlsym(library.handle, name))) {
    return found = function;
  } else {
    failure = library.name + " has no function " + name + ".";
  }
  return [](Word, Word, Word, Word, Word, Word, double, double) -> Word { return kNotLoaded; };
}

// `code` is where the library's handle for a source's device code will be, once it is loaded.
template <typename... Arguments>
void Defer(const char* name, void** code, Arguments... arguments) {
  Registrations().push_back([=](void* library) {
    if (void* function = dlsym(library, name)) {
      reinterpret_cast<void (*)(void*, Arguments...)>(function)(*code, arguments...);
    }
  });
}

const char* Describe(const char* function, int status) {
  if (status == kNotLoaded && !failure.empty()) return failure.c_str();
  std::atomic<Function> found = nullptr;
  Find(function, found);
  return found ? reinterpret_cast<const char* (*)(int)>(found.load())(status) : failure.c_str();
}

}  // namespace

#define JAXLIB_BUILDER_FORWARD(name)                                     \
  extern "C" Word name(JAXLIB_BUILDER_PARAMETERS) {                      \
    static std::atomic<Function> found;                                  \
    const Function function = found ? found.load() : Find(#name, found); \
    [[clang::musttail]] return function(JAXLIB_BUILDER_ARGUMENTS);       \
  }

#include "hip_runtime_functions.inc"

extern "C" {

const char* hipGetErrorName(int status) { return Describe(__func__, status); }
const char* hipGetErrorString(int status) { return Describe(__func__, status); }

void** __hipRegisterFatBinary(const void* bundle) {
  static std::deque<void*> handles;
  void** code = &handles.emplace_back();
  Registrations().push_back([=](void* library) {
    if (void* function = dlsym(library, "__hipRegisterFatBinary")) {
      *code = reinterpret_cast<void* (*)(const void*)>(function)(bundle);
    }
  });
  return code;
}

void __hipRegisterFunction(void** code, Word stub, Word symbol, Word name, unsigned thread_limit,
                           Word thread, Word block, Word block_size, Word grid_size, Word warp) {
  Defer(__func__, code, stub, symbol, name, thread_limit, thread, block, block_size, grid_size,
        warp);
}

void __hipRegisterVar(void** code, Word variable, Word host_name, Word name, int is_extern,
                      std::size_t size, int is_constant, int is_global) {
  Defer(__func__, code, variable, host_name, name, is_extern, size, is_constant, is_global);
}

// Called at exit: Python never unloads an extension.
void __hipUnregisterFatBinary(void**) {}

}  // extern "C"
