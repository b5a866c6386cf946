// The headers that are slow to read, compiled once for the host code of every backend.

#include <condition_variable>
#include <map>

#include "xla/ffi/api/ffi.h"
