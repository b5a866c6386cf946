#include "tests/integration/sample_kernels/tiny.h"

float tinyScale(float x, int factor) { return x * factor; }
