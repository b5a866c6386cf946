#include "plugins/gpu/launch.h"
#include "plugins/kernels/threefry_ffi.h"
#include "plugins/runtime/gpu_handler.h"

namespace jaxlib_kernels {
namespace {

ffi::Error Threefry(gpu::Stream stream, Words key1, Words key2, Words x1, Words x2,
                    ffi::Result<Words> y1, ffi::Result<Words> y2) {
  return gpu::AsError(Launch(stream, DescribeThreefry(key1, key2, x1, x2, *y1, *y2)));
}

JAXLIB_BUILDER_HANDLER("threefry2x32", gpu::kPlatform, Threefry,
                       gpu::BindOnStream()
                           .Arg<Words>()
                           .Arg<Words>()
                           .Arg<Words>()
                           .Arg<Words>()
                           .Ret<Words>()
                           .Ret<Words>());

}  // namespace
}  // namespace jaxlib_kernels
