// The extension module of every kernel wheel. It shows _loader.py what is linked with it.

#include <cstdint>
#include <string>
#include <vector>

#include "nanobind/nanobind.h"
#include "plugins/runtime/lazy_library.h"
#include "plugins/runtime/registry.h"
#include "plugins/runtime/startup.h"

namespace nb = nanobind;

namespace {

using jaxlib_builder::LazyLibrary;

nb::list Handlers() {
  nb::list handlers;
  for (const auto& [name, platform, function] : jaxlib_builder::Handlers()) {
    nb::capsule capsule(reinterpret_cast<void*>(function));
    handlers.append(nb::make_tuple(name, platform, capsule));
  }
  return handlers;
}

nb::list Stages() {
  nb::list stages;
  for (const auto& [name, platform, when, function, state] : jaxlib_builder::Stages()) {
    nb::capsule capsule(reinterpret_cast<void*>(function));
    const auto state_type = reinterpret_cast<std::uintptr_t>(state);
    stages.append(nb::make_tuple(name, platform, static_cast<int>(when), capsule, state_type));
  }
  return stages;
}

nb::list AsList(const std::vector<const char*>& texts) {
  nb::list list;
  for (const char* text : texts) list.append(text);
  return list;
}

nb::dict Libraries() {
  nb::dict libraries;
  for (const LazyLibrary* library : LazyLibrary::All()) {
    const LazyLibrary::Description& description = library->description();
    nb::dict entry;
    entry["sonames"] = AsList(description.sonames);
    entry["distributions"] = AsList(description.distributions);
    entry["folders"] = AsList(description.folders);
    entry["cython_module"] = description.cython_module;
    libraries[description.name] = entry;
  }
  return libraries;
}

// Paths are bytes, as they need not be UTF-8.
void LocateLibrary(const char* name, nb::list candidates) {
  std::vector<std::string> paths;
  for (nb::handle candidate : candidates)
    paths.emplace_back(nb::cast<nb::bytes>(candidate).c_str());
  LazyLibrary::Named(name).Locate(paths);
}

nb::bytes LoadLibrary(const char* name) {
  return nb::bytes(LazyLibrary::Named(name).Load().c_str());
}

void ProvideLibrary(const char* name, nb::dict capsules) {
  LazyLibrary& library = LazyLibrary::Named(name);
  for (const auto [symbol, capsule] : capsules) {
    library.Provide(nb::cast<const char*>(symbol), nb::cast<nb::capsule>(capsule).data());
  }
}

jaxlib_builder::CpuFeatures CheckedCpu() {
  jaxlib_builder::CpuFeatures features;
  jaxlib_builder::CheckCpu(features);
  return features;
}

}  // namespace

// checked_init.cc calls it by this name, once the CPU has passed its check.
#define PyInit__kernels JaxlibBuilderInit
NB_MODULE(_kernels, module) {
  module.attr("cpu_features") = nb::str(CheckedCpu().required);
  module.attr("ffi_version") = nb::make_tuple(XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR);
  module.def("handlers", Handlers, "Returns (name, platform, capsule) for each XLA FFI handler.");
  module.def("stages", Stages, "Returns (name, platform, stage, capsule, state type or 0) tuples.");
  module.def("libraries", Libraries, "Describes each lazy library, by name.");
  module.def("locate_library", LocateLibrary, "Sets the files to try for a lazy library.");
  module.def("load_library", LoadLibrary, "Opens a lazy library and returns its path.");
  module.def("provide_library", ProvideLibrary, "Gives a lazy library its functions as capsules.");
}
