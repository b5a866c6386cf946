// What Python calls to import a module. The link rule exports it as PyInit_<module>, and renames
// the module's own function of that name to JaxlibBuilderInit.

#include "plugins/runtime/startup.h"

// Declared here, so that one object serves every Python and the stable ABI.
extern "C" {
struct PyObject;
extern PyObject* PyExc_ImportError;
PyObject* PyErr_Format(PyObject* type, const char* format, ...);
PyObject* JaxlibBuilderInit();
}

extern "C" JAXLIB_BUILDER_ANY_CPU PyObject* JaxlibBuilderCheckedInit() {
  const char* refusal = JaxlibBuilderStart();
  if (*refusal) return PyErr_Format(PyExc_ImportError, "%s", refusal);
  return JaxlibBuilderInit();
}
