// What //libs:precompiled_xla_ffi compiles.

#include "xla/ffi/api/ffi.h"
