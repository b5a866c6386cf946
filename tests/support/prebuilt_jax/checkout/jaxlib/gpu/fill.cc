#include "nanobind/nanobind.h"

int LaunchFill();

NB_MODULE(_fill, module) { module.def("launch", &LaunchFill); }
