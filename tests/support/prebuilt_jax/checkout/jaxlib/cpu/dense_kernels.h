#pragma once

#include "absl/status/status.h"

absl::Status CheckRank(int rank);
int CountCall(int step);
