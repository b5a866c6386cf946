#include "plugins/runtime/lazy_library.h"

#include <dlfcn.h>
#include <link.h>

#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace jaxlib_builder {
namespace {

[[noreturn]] void Fail(const LazyLibrary::Description& library, const std::string& problem) {
  throw std::runtime_error(problem + (*library.advice ? ". " : ".") + library.advice);
}

}  // namespace

struct LazyLibrary::State {
  std::mutex mutex;
  std::vector<std::string> candidates;
  std::map<std::string, void*> provided;
  void* handle = nullptr;
};

LazyLibrary::LazyLibrary(Description description)
    : description_(std::move(description)), state_(*new State) {
  state_.candidates.assign(description_.sonames.begin(), description_.sonames.end());
  All().push_back(this);
}

std::vector<LazyLibrary*>& LazyLibrary::All() {
  static std::vector<LazyLibrary*> libraries;
  return libraries;
}

LazyLibrary& LazyLibrary::Named(const std::string& name) {
  for (LazyLibrary* library : All()) {
    if (name == library->description_.name) return *library;
  }
  throw std::invalid_argument("This extension has no lazy library named " + name + ".");
}

void LazyLibrary::Locate(std::vector<std::string> candidates) {
  const std::lock_guard lock(state_.mutex);
  state_.candidates = std::move(candidates);
}

void LazyLibrary::Provide(const char* symbol, void* address) {
  const std::lock_guard lock(state_.mutex);
  state_.provided[symbol] = address;
}

void LazyLibrary::Open() {
  std::string reasons;
  // Two copies of a vendor's library in one process waste memory at best, so reuse JAX's.
  for (const int only_if_open : {RTLD_NOLOAD, 0}) {
    for (const std::string& candidate : state_.candidates) {
      if (!state_.handle) state_.handle = dlopen(candidate.c_str(), RTLD_LAZY | only_if_open);
      if (state_.handle) return;
      if (!only_if_open) reasons.append(reasons.empty() ? "" : "; ").append(dlerror());
    }
  }
  if (*description_.cython_module) {
    reasons.append(description_.cython_module).append(" has not been loaded for it");
  } else if (reasons.empty()) {
    reasons = "the environment turns it off";
  }
  Fail(description_, std::string("Cannot load ") + description_.name + ": " + reasons);
}

std::string LazyLibrary::Load() {
  const std::lock_guard lock(state_.mutex);
  if (!state_.provided.empty()) return description_.cython_module;
  Open();
  link_map* file = nullptr;
  return dlinfo(state_.handle, RTLD_DI_LINKMAP, &file) == 0 ? file->l_name : description_.name;
}

void* LazyLibrary::Find(const char* symbol) {
  const std::lock_guard lock(state_.mutex);
  if (!state_.provided.empty()) return state_.provided[symbol];
  Open();
  return dlsym(state_.handle, symbol);
}

void* LazyLibrary::Require(const char* symbol) {
  if (void* address = Find(symbol)) return address;
  Fail(description_, Load() + " has no function " + symbol);
}

}  // namespace jaxlib_builder
