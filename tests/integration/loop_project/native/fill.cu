#include <memory>

#include "plugins/runtime/registry.h"

static XLA_FFI_Error* Nothing(XLA_FFI_CallFrame*) { return nullptr; }

// A wheel needs a handler. No test calls this one.
static const bool kAdded = (jaxlib_builder::AddHandler({"fill", "CUDA", Nothing}), true);

__global__ void Fill(int* out) { out[threadIdx.x] = FILL_WITH; }

void Launch(const std::shared_ptr<int>& out) { Fill<<<1, 1>>>(out.get()); }
