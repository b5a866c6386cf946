// The handlers of one extension module. Each adds itself as the module loads.

#ifndef PLUGINS_RUNTIME_REGISTRY_H_
#define PLUGINS_RUNTIME_REGISTRY_H_

#include <vector>

#include "xla/ffi/api/c_api.h"

namespace jaxlib_builder {

struct Handler {
  const char* name;
  const char* platform;
  XLA_FFI_Handler* function;
};

// The symbol is hidden, so each extension module in a process has a list of its own.
inline std::vector<Handler>& Handlers() {
  static std::vector<Handler> handlers;
  return handlers;
}

}  // namespace jaxlib_builder

// JAXLIB_BUILDER_HANDLER(name, platform, function, binding[, traits]) offers `function` to Python
// as the kernel `name` on `platform`.
#define JAXLIB_BUILDER_HANDLER(name, platform, ...)                            \
  [[maybe_unused]] static const bool JAXLIB_BUILDER_UNIQUE(__COUNTER__) = [] { \
    XLA_FFI_DEFINE_HANDLER(handler, __VA_ARGS__);                              \
    ::jaxlib_builder::Handlers().push_back({name, platform, handler});         \
    return true;                                                               \
  }()

// Two steps, so that __COUNTER__ is expanded before it is pasted.
#define JAXLIB_BUILDER_UNIQUE(counter) JAXLIB_BUILDER_PASTE(counter)
#define JAXLIB_BUILDER_PASTE(counter) kHandlerIsRegistered##counter

#endif  // PLUGINS_RUNTIME_REGISTRY_H_
