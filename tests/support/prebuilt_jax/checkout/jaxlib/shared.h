#pragma once

// The core and the kernels must agree on this.
inline constexpr int kLargestRank = 8;
