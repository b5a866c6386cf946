#include "jaxlib/gpu/vendor.h"
#include "nanobind/nanobind.h"

NB_MODULE(_versions, module) {
  module.attr("cuda") = CUDA_VERSION;
  module.attr("cudnn") = CUDNN_MAJOR;
  module.attr("cupti") = CUPTI_API_VERSION;
  module.def("loaded_cudnn", [] { return cudnnGetVersion(); });
  module.def("cupti_status", [] {
    uint32_t version;
    return static_cast<int>(cuptiGetVersion(&version));
  });
  module.def("cusparse_status", [] {
    int major;
    return static_cast<int>(cusparseGetProperty(MAJOR_VERSION, &major));
  });
}
