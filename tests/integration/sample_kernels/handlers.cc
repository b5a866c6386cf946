#include <string_view>

#include "plugins/runtime/registry.h"
#include "tests/integration/sample_kernels/tiny_stubs.h"
#include "xla/ffi/api/ffi.h"

namespace {

namespace ffi = xla::ffi;

// A static initializer that, under -mavx, runs an AVX instruction.
volatile float seven = 7;
const float kOperand = seven * 3;

ffi::Error Call(std::string_view function, ffi::ResultBuffer<ffi::F32> result) {
  const bool unreleased =
      function == "Unreleased" || (function == "newest" && tiny::Unreleased.available());
  *result->typed_data() = unreleased ? tiny::Unreleased(kOperand) : tiny::Scale(kOperand, 2);
  return ffi::Error::Success();
}

JAXLIB_BUILDER_HANDLER(
    "call", "cpu", Call,
    ffi::Ffi::Bind().Attr<std::string_view>("function").Ret<ffi::Buffer<ffi::F32>>());

}  // namespace
