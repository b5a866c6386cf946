// The handlers of one extension module. Each adds itself as the module loads.

#ifndef PLUGINS_RUNTIME_REGISTRY_H_
#define PLUGINS_RUNTIME_REGISTRY_H_

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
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

// The section lets the wheel rule see that a module has a handler, without running it.
inline void AddHandler(const Handler& handler) {
  __asm__(".pushsection jaxlib_builder_handlers,\"aR\",@progbits\n.byte 1\n.popsection");
  Handlers().push_back(handler);
}

// JAX takes a handler for any name, and keeps it waiting for a platform that never starts.
constexpr bool IsPlatform(std::string_view name) {
  return name == "cpu" || name == "CUDA" || name == "ROCM";
}

// What XLA calls for a kernel at another time than its execution.
struct Stage {
  const char* name;
  const char* platform;
  XLA_FFI_ExecutionStage when;
  XLA_FFI_Handler* function;
  const XLA_FFI_TypeId* state;  // Null if the stage makes none.
};

inline std::vector<Stage>& Stages() {
  static std::vector<Stage> stages;
  return stages;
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

// The stage that an xla::ffi::Binding is for.
template <typename Binding>
struct StageOf;

template <template <auto, typename...> class Binding, auto stage, typename... Parameters>
struct StageOf<Binding<stage, Parameters...>> {
  static constexpr auto kValue = static_cast<XLA_FFI_ExecutionStage>(stage);
  static_assert(kValue != XLA_FFI_ExecutionStage_EXECUTE,
                "This binding is for execution. Use JAXLIB_BUILDER_HANDLER, or start the binding "
                "with Ffi::BindInstantiate().");
};

// The state that a stage with this result makes: none, unless it is ErrorOr<std::unique_ptr<T>>.
template <typename Result>
struct StateIn {
  static constexpr const XLA_FFI_TypeId* kId = nullptr;
  static XLA_FFI_Error* Register(const XLA_FFI_Api*, const char*) { return nullptr; }
};

template <template <typename> class ErrorOr, typename State>
struct StateIn<ErrorOr<std::unique_ptr<State>>> {
  static constexpr const XLA_FFI_TypeId* kId = &State::id;

#if XLA_FFI_API_MAJOR == 0 && XLA_FFI_API_MINOR < 2
  static XLA_FFI_Error* Register(const XLA_FFI_Api*, const char*) {
    static_assert(
        !std::is_same_v<State, State>,
        "A state built with these FFI headers crashes later jaxlibs. In pyproject.toml, "
        "require jaxlib>=0.9.1, or set oldest_jaxlib in [tool.jaxlib-builder.workspace].");
    return nullptr;
  }
#else
  // Gives XLA the type's deleter, and the type its id. XLA's first call of a stage asks for that
  // id, and comes under JAX's lock. jax.ffi.register_ffi_type would be too late: when the CPU
  // backend starts, JAX hands it the waiting handlers before the waiting types.
  static XLA_FFI_Error* Register(const XLA_FFI_Api* api, const char* kernel) {
    static bool is_registered = false;
    if (is_registered) return nullptr;
    static XLA_FFI_TypeInfo info{};
    info.struct_size = XLA_FFI_TypeInfo_STRUCT_SIZE;
    info.deleter = [](void* state) { delete static_cast<State*>(state); };
    // The address keeps apart the types of packages whose kernels share a name.
    const std::string name = kernel + (" state " + std::to_string(std::uintptr_t(kId)));
    XLA_FFI_Type_Register_Args type{};
    type.struct_size = XLA_FFI_Type_Register_Args_STRUCT_SIZE;
    type.name = {name.data(), name.size()};
    type.type_id = &State::id;
    type.type_info = &info;
    XLA_FFI_Error* error = api->XLA_FFI_Type_Register(&type);
    is_registered = error == nullptr;
    return error;
  }
#endif
};

}  // namespace jaxlib_builder

// JAXLIB_BUILDER_HANDLER(name, platform, function, binding[, traits]) offers `function` to Python
// as the kernel `name` on `platform`. It may return an error or throw one.
#define JAXLIB_BUILDER_HANDLER(name, platform, ...)                            \
  [[maybe_unused]] static const bool JAXLIB_BUILDER_UNIQUE(__COUNTER__) = [] { \
    JAXLIB_BUILDER_CHECK_PLATFORM(platform);                                   \
    XLA_FFI_DEFINE_HANDLER(handler, __VA_ARGS__);                              \
    const auto catching = [](XLA_FFI_CallFrame* call) {                        \
      return ::jaxlib_builder::CallCatching(handler, call);                    \
    };                                                                         \
    ::jaxlib_builder::AddHandler({name, platform, catching});                  \
    return true;                                                               \
  }()

// JAXLIB_BUILDER_STAGE(name, platform, function, binding) adds to the handler of that name and
// platform the stage that `binding` is for, such as Ffi::BindInstantiate(). If `function` returns
// ErrorOr<std::unique_ptr<T>>, XLA keeps that T for the later stages.
#define JAXLIB_BUILDER_STAGE(name, platform, callable, ...)                            \
  [[maybe_unused]] static const bool JAXLIB_BUILDER_UNIQUE(__COUNTER__) = [] {         \
    JAXLIB_BUILDER_CHECK_PLATFORM(platform);                                           \
    static const ::std::function callee = callable;                                    \
    using Made = ::jaxlib_builder::StateIn<decltype(callee)::result_type>;             \
    static constexpr XLA_FFI_Handler* handler = [](XLA_FFI_CallFrame* call) {          \
      if (XLA_FFI_Error* error = Made::Register(call->api, name)) return error;        \
      static auto* bound = (__VA_ARGS__).To(callee).release();                         \
      return bound->Call(call);                                                        \
    };                                                                                 \
    const auto catching = [](XLA_FFI_CallFrame* call) {                                \
      return ::jaxlib_builder::CallCatching(handler, call);                            \
    };                                                                                 \
    constexpr auto when = ::jaxlib_builder::StageOf<decltype(__VA_ARGS__)>::kValue;    \
    ::jaxlib_builder::Stages().push_back({name, platform, when, catching, Made::kId}); \
    return true;                                                                       \
  }()

#if defined(JAXLIB_BUILDER_CUDA)
#define JAXLIB_BUILDER_OTHER_VENDOR "ROCM"
#elif defined(JAXLIB_BUILDER_ROCM)
#define JAXLIB_BUILDER_OTHER_VENDOR "CUDA"
#else
#define JAXLIB_BUILDER_OTHER_VENDOR ""
#endif

#define JAXLIB_BUILDER_CHECK_PLATFORM(platform)                                         \
  static_assert(::jaxlib_builder::IsPlatform(platform) &&                               \
                    ::std::string_view(platform) != JAXLIB_BUILDER_OTHER_VENDOR,        \
                "JAX would never call this handler. As its platform, write \"cpu\" or " \
                "jaxlib_builder::gpu::kPlatform.")

// Two steps, so that __COUNTER__ is expanded before it is pasted.
#define JAXLIB_BUILDER_UNIQUE(counter) JAXLIB_BUILDER_PASTE(counter)
#define JAXLIB_BUILDER_PASTE(counter) kHandlerIsRegistered##counter

#endif  // PLUGINS_RUNTIME_REGISTRY_H_
