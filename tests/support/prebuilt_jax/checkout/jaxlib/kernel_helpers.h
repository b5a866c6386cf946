#pragma once

#include <stdexcept>

#include "absl/status/status.h"

inline void RaiseUnlessOk(const absl::Status& status) {
  if (!status.ok()) throw std::invalid_argument(status.ToString());
}
