// What the FFI handlers of every GPU kernel share.

#ifndef PLUGINS_RUNTIME_GPU_HANDLER_H_
#define PLUGINS_RUNTIME_GPU_HANDLER_H_

#include "plugins/runtime/registry.h"
#include "plugins/runtime/vendor.h"
#include "xla/ffi/api/ffi.h"

namespace jaxlib_builder::gpu {

// Starts a binding whose handler takes XLA's stream as its first argument.
inline auto BindOnStream() { return xla::ffi::Ffi::Bind().Ctx<xla::ffi::PlatformStream<Stream>>(); }

inline xla::ffi::Error AsError(Status status) {
  if (status == kSuccess) return xla::ffi::Error::Success();
  if (status == kNoCodeForDevice) {
    return xla::ffi::Error::Internal(
        "This wheel has no code for this GPU. Build it with the GPU's architecture.");
  }
  return xla::ffi::Error::Internal(Describe(status));
}

}  // namespace jaxlib_builder::gpu

#endif  // PLUGINS_RUNTIME_GPU_HANDLER_H_
