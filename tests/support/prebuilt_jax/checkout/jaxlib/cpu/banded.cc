#include <stdexcept>

#include "Eigen/Core"
#include "nanobind/nanobind.h"

NB_MODULE(_banded, module) {
  module.def("length", [](double x, double y) { return Eigen::Vector2d(x, y).norm(); });
  module.def("fail", [] { throw std::out_of_range("outside the band"); });
}
