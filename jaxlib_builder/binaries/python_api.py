"""What a binary's imports reveal about the Python that it was compiled for.

JAX's modules have no ABI in their names, so this is the only evidence about them.
"""

from collections.abc import Collection

from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.region import Seekable

# By minor version: functions that binding libraries use as soon as a Python has them.
ADDED_IN = {
    10: "PyModule_AddObjectRef PyIter_Send PyGC_Enable PyGC_Disable",
    11: "PyType_GetName PyType_GetQualName PyErr_GetHandledException PyFrame_GetLasti Py_Version",
    12: "PyErr_GetRaisedException PyErr_SetRaisedException PyType_FromMetaclass PyType_GetDict "
    "PyObject_GetTypeData PyType_GetTypeDataSize PyUnstable_Code_NewWithPosOnlyArgs",
    13: "PyDict_GetItemRef PyDict_GetItemStringRef PyDict_SetDefaultRef PyList_GetItemRef "
    "PyImport_AddModuleRef PyLong_AsInt PyModule_Add PyMutex_Lock PyObject_GetOptionalAttr "
    "PyObject_HasAttrWithError PyObject_ClearManagedDict PyObject_VisitManagedDict "
    "PyThreadState_GetUnchecked PyWeakref_GetRef Py_GetConstantBorrowed Py_IsFinalizing",
    14: "PyImport_ImportModuleAttrString PyIter_NextItem PyLong_AsInt64 PyLong_FromInt64 "
    "PyType_Freeze PyType_GetBaseByToken PyUnicode_Equal PyUnicodeWriter_Create Py_HashBuffer "
    "PyUnstable_EnableTryIncRef PyUnstable_TryIncRef PyUnstable_Object_IsUniquelyReferenced",
    15: "PyBytesWriter_Create PySys_GetAttrString PyTuple_FromArray PyModule_FromSlotsAndSpec",
}
REMOVED_IN = {
    12: "_PyUnicode_Ready PyCode_NewWithPosOnlyArgs PyUnicode_AsUnicode PyUnicode_FromUnicode",
    13: "_PyThreadState_UncheckedGet _Py_IsFinalizing _PyObject_ClearManagedDict _PyLong_AsInt "
    "_PyObject_VisitManagedDict _PyObject_LookupAttr _PyTrash_begin _PyTrash_cond",
}
# Py_DECREF is inlined, and calls one of these when it frees an object.
_FREE_THREADED_DECREF = ("_Py_DecRefShared", "_Py_MergeZeroLocalRefcount")
_GIL_DECREF = "_Py_Dealloc"
# nanobind has compiled this message only for Pythons before 3.12.
_OLD_NANOBIND = b"nanobind::python_error::what(): PyErr_NormalizeException() failed!"


def has_nanobind_before_3_12(file: Seekable, imports: Collection[str]) -> bool:
    if "PyErr_NormalizeException" not in imports or "PyErr_GetRaisedException" in imports:
        return False
    constants = ElfTables(file).section_named(".rodata")
    return bool(constants and constants.contains(_OLD_NANOBIND))


def version_mismatch(imports: Collection[str], minor: int) -> str | None:
    """Why a binary with these imports cannot be for Python 3.`minor`."""
    for version, names in reversed(ADDED_IN.items()):
        if minor < version and (used := [name for name in names.split() if name in imports]):
            return f"it calls {used[0]}, which Python 3.{version} added"
    for version, names in REMOVED_IN.items():
        if minor >= version and (used := [name for name in names.split() if name in imports]):
            return f"it calls {used[0]}, which Python 3.{version} removed"
    return None


def threading_mismatch(imports: Collection[str], *, free_threaded: bool) -> str | None:
    if any(name in imports for name in _FREE_THREADED_DECREF):
        return None if free_threaded else "it counts references as a free-threaded Python does"
    if free_threaded and _GIL_DECREF in imports:
        return "it counts references as a Python with the GIL does"
    return None
