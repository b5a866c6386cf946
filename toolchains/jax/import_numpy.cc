#define JAXLIB_BUILDER_DEFINE_NUMPY_API
#include "xla/tsl/python/lib/core/numpy.h"

void tsl::ImportNumpy() { PyArray_ImportNumPyAPI(); }
