// The extension module of every kernel wheel: it lists the handlers that are linked with it.

#include "nanobind/nanobind.h"
#include "plugins/runtime/registry.h"

namespace nb = nanobind;

NB_MODULE(_kernels, module) {
  module.def(
      "handlers",
      [] {
        nb::list handlers;
        for (const auto& [name, platform, function] : jaxlib_builder::Handlers()) {
          nb::capsule capsule(reinterpret_cast<void*>(function));
          handlers.append(nb::make_tuple(name, platform, capsule));
        }
        return handlers;
      },
      "Returns (name, platform, capsule) for each XLA FFI handler.");
}
