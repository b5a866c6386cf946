// The handlers of one extension module. Each adds itself as the module loads.

#ifndef PLUGINS_RUNTIME_REGISTRY_H_
#define PLUGINS_RUNTIME_REGISTRY_H_

#include <exception>
#include <stdexcept>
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

inline XLA_FFI_Error* Fail(XLA_FFI_CallFrame* call, XLA_FFI_Error_Code code, const char* message) {
  XLA_FFI_Error_Create_Args error{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message, code};
  return call->api->XLA_FFI_Error_Create(&error);
}

// An exception must not unwind into XLA. As an error, it reaches the caller in Python.
inline XLA_FFI_Error* CallCatching(XLA_FFI_Handler* handler, XLA_FFI_CallFrame* call) {
#if defined(__cpp_exceptions)
  try {
    return handler(call);
  } catch (const std::invalid_argument& error) {
    return Fail(call, XLA_FFI_Error_Code_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return Fail(call, XLA_FFI_Error_Code_INTERNAL, error.what());
  }
#else
  return handler(call);
#endif
}

}  // namespace jaxlib_builder

// JAXLIB_BUILDER_HANDLER(name, platform, function, binding[, traits]) offers `function` to Python
// as the kernel `name` on `platform`. It may return an error or throw one.
#define JAXLIB_BUILDER_HANDLER(name, platform, ...)                            \
  [[maybe_unused]] static const bool JAXLIB_BUILDER_UNIQUE(__COUNTER__) = [] { \
    XLA_FFI_DEFINE_HANDLER(handler, __VA_ARGS__);                              \
    const auto catching = [](XLA_FFI_CallFrame* call) {                        \
      return ::jaxlib_builder::CallCatching(handler, call);                    \
    };                                                                         \
    ::jaxlib_builder::Handlers().push_back({name, platform, catching});        \
    return true;                                                               \
  }()

// Two steps, so that __COUNTER__ is expanded before it is pasted.
#define JAXLIB_BUILDER_UNIQUE(counter) JAXLIB_BUILDER_PASTE(counter)
#define JAXLIB_BUILDER_PASTE(counter) kHandlerIsRegistered##counter

#endif  // PLUGINS_RUNTIME_REGISTRY_H_
