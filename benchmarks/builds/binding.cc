// The peer's Python module: about the least that a project could bind with nanobind.

#include "nanobind/nanobind.h"

extern "C" const char* JaxlibBuilderStart();
extern "C" const char* JaxlibBuilderDescribe();

NB_MODULE(_kernels, module) {
  module.def("start", JaxlibBuilderStart);
  module.def("describe", JaxlibBuilderDescribe);
}
