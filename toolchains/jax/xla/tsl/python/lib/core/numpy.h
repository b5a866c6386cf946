// Stands in for XLA's header of this name: NumPy's C API, with one function table for a module.

#pragma once

#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL JaxlibBuilderNumpyApi
#ifndef JAXLIB_BUILDER_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif

#include "numpy/arrayobject.h"

namespace tsl {

// Fills the table. If NumPy cannot be imported, it leaves a Python error set.
void ImportNumpy();

}  // namespace tsl
