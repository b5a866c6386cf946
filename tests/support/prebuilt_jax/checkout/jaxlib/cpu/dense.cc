#include <memory>

#include "jaxlib/cpu/dense_kernels.h"
#include "jaxlib/kernel_helpers.h"
#include "nanobind/nanobind.h"
#include "xla/ffi/api/c_api.h"
#include "xla/python/safe_static_init.h"
#include "xla/tsl/python/lib/core/numpy.h"

NB_MODULE(_dense, module) {
  tsl::ImportNumpy();
  module.attr("ffi_minor") = XLA_FFI_API_MINOR;
  module.def("check_rank", [](int rank) { RaiseUnlessOk(CheckRank(rank)); });
  module.def("count_call", &CountCall);
  module.def("rank_of", [](nanobind::handle array) {
    if (!PyArray_Check(array.ptr())) return -1;
    return PyArray_NDIM(reinterpret_cast<PyArrayObject*>(array.ptr()));
  });
  module.def("first_answer", [](nanobind::callable ask) {
    static xla::SafeStatic<int> answer;
    return answer.Get([&] { return std::make_unique<int>(nanobind::cast<int>(ask())); });
  });
}
