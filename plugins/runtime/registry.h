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

struct Registration {
  explicit Registration(Handler handler) { Handlers().push_back(handler); }
};

}  // namespace jaxlib_builder

// Offers `function`, bound by `binding`, to Python as the kernel `name` on `platform`.
#define JAXLIB_BUILDER_HANDLER(name, platform, function, binding)        \
  XLA_FFI_DEFINE_HANDLER(k##function##Handler, function, binding);       \
  static const ::jaxlib_builder::Registration k##function##Registration( \
      {name, platform, k##function##Handler})

#endif  // PLUGINS_RUNTIME_REGISTRY_H_
