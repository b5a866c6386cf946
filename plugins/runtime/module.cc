// The C functions by which _kernels.py learns what is linked into a kernel wheel's library.
// Nothing here sees Python, so one library serves every Python.

#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "plugins/runtime/lazy_library.h"
#include "plugins/runtime/registry.h"
#include "plugins/runtime/simd.h"
#include "plugins/runtime/startup.h"

namespace {

using jaxlib_builder::LazyLibrary;

std::string Quoted(const char* text) {
  std::string json = "\"";
  for (; *text; ++text) {
    const bool is_plain = static_cast<unsigned char>(*text) >= ' ' && *text != '"' && *text != '\\';
    char escaped[7] = {*text};
    if (!is_plain) std::snprintf(escaped, sizeof escaped, "\\u%04x", *text & 0x7f);
    json += escaped;
  }
  return json + '"';
}

template <typename Pointer>
std::string Address(Pointer pointer) {
  return std::to_string(reinterpret_cast<std::uintptr_t>(pointer));
}

std::string List(const std::vector<std::string>& items) {
  std::string json;
  for (const std::string& item : items) json += (json.empty() ? "" : ",") + item;
  return "[" + json + "]";
}

std::string Texts(const std::vector<const char*>& texts) {
  std::vector<std::string> items;
  for (const char* text : texts) items.push_back(Quoted(text));
  return List(items);
}

std::string Description() {
  std::vector<std::string> handlers, stages, libraries;
  for (const auto& [name, platform, function] : jaxlib_builder::Handlers()) {
    handlers.push_back(List({Quoted(name), Quoted(platform), Address(function)}));
  }
  for (const auto& [name, platform, when, function, state] : jaxlib_builder::Stages()) {
    const std::string number = std::to_string(when);
    stages.push_back(
        List({Quoted(name), Quoted(platform), number, Address(function), Address(state)}));
  }
  for (const LazyLibrary* library : LazyLibrary::All()) {
    const LazyLibrary::Description& each = library->description();
    libraries.push_back(List({Quoted(each.name), Texts(each.sonames), Texts(each.distributions),
                              Texts(each.folders), Quoted(each.cython_module)}));
  }
  jaxlib_builder::CpuFeatures cpu;
  jaxlib_builder::CheckCpu(cpu);
  const std::string ffi =
      List({std::to_string(XLA_FFI_API_MAJOR), std::to_string(XLA_FFI_API_MINOR)});
  const auto simd = jaxlib_builder::ChosenSimd();
  return "{\"cpu_features\":" + Quoted(cpu.required) + ",\"ffi_version\":" + ffi +
         ",\"simd\":" + (simd ? Quoted(NameOf(*simd)) : "null") +
         ",\"handlers\":" + List(handlers) + ",\"stages\":" + List(stages) +
         ",\"libraries\":" + List(libraries) + "}";
}

}  // namespace

// JaxlibBuilderStart, in startup.cc, comes before any of these. A name must be a lazy library's.
extern "C" {

const char* JaxlibBuilderDescribe() {
  static const std::string& json = *new std::string(Description());
  return json.c_str();
}

// Sets the files to try for a lazy library.
void JaxlibBuilderLocate(const char* name, const char* const* paths, int count) {
  LazyLibrary::Named(name).Locate({paths, paths + count});
}

// Gives a lazy library a function that is already in memory.
void JaxlibBuilderProvide(const char* name, const char* symbol, void* address) {
  LazyLibrary::Named(name).Provide(symbol, address);
}

// Opens a lazy library. Hands `answer` its path and true, or else the reason and false.
void JaxlibBuilderLoad(const char* name, void (*answer)(const char*, bool)) {
  try {
    answer(LazyLibrary::Named(name).Load().c_str(), true);
  } catch (const std::runtime_error& error) {
    answer(error.what(), false);
  }
}

}  // extern "C"
