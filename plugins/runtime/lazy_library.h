// Shared libraries that are opened on first use. The lazy_library rule writes the instances.

#ifndef PLUGINS_RUNTIME_LAZY_LIBRARY_H_
#define PLUGINS_RUNTIME_LAZY_LIBRARY_H_

#include <atomic>
#include <string>
#include <vector>

namespace jaxlib_builder {

// Safe to use from any thread. What is missing is reported as a std::runtime_error.
class LazyLibrary {
 public:
  // The rule's attributes of the same names.
  struct Description {
    const char* name;
    std::vector<const char*> sonames, distributions, folders;
    const char* cython_module;
    const char* advice;
  };

  explicit LazyLibrary(Description description);
  LazyLibrary(const LazyLibrary&) = delete;

  // Returns every lazy library of this extension module.
  static std::vector<LazyLibrary*>& All();
  static LazyLibrary& Named(const std::string& name);

  const Description& description() const { return description_; }

  // Sets the paths and sonames to try, in order. One that the process has open is preferred.
  void Locate(std::vector<std::string> candidates);
  // Makes `symbol` resolve to a function that is already in memory.
  void Provide(const char* symbol, void* address);

  // Opens the library and returns its path.
  std::string Load();
  // The symbol's address. If the library lacks it, `Find` returns null and `Require` throws.
  void* Find(const char* symbol);
  void* Require(const char* symbol);

 private:
  struct State;

  void Open();

  const Description description_;
  State& state_;  // Never freed: XLA's threads may outlive static destructors.
};

template <typename Function>
class LazyFunction {
 public:
  constexpr LazyFunction(LazyLibrary& library, const char* symbol)
      : library_(library), symbol_(symbol) {}

  const char* symbol() const { return symbol_; }

  // Whether the installed version of the library has this function.
  bool available() const { return address_.load() || library_.Find(symbol_); }

  // Converts to a function pointer, so that a call is checked against the header's declaration.
  operator Function*() const {
    void* address = address_.load();
    if (!address) address_.store(address = library_.Require(symbol_));
    return reinterpret_cast<Function*>(address);
  }

 private:
  LazyLibrary& library_;
  const char* symbol_;
  mutable std::atomic<void*> address_{nullptr};
};

}  // namespace jaxlib_builder

// Two steps, so that macros are expanded first: cublas_v2.h makes cublasCreate cublasCreate_v2.
#define JAXLIB_BUILDER_TEXT(...) JAXLIB_BUILDER_QUOTE(__VA_ARGS__)
#define JAXLIB_BUILDER_QUOTE(...) #__VA_ARGS__

#define JAXLIB_BUILDER_LAZY_FUNCTION(library, name, symbol)             \
  inline const ::jaxlib_builder::LazyFunction<decltype(::symbol)> name( \
      library, JAXLIB_BUILDER_TEXT(symbol))

#endif  // PLUGINS_RUNTIME_LAZY_LIBRARY_H_
