"""Checks that each module was built for the Python that the wheel's tag names.

JAX's modules have no ABI in their names, so what they import is the only evidence about them.
"""

import re
from collections.abc import Collection, Iterator

from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.region import Seekable
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.verify.matching import Interpreter, interpreters_of

_SUFFIX = re.compile(r"(.*)\.(?:cpython-|cp)3(\d+)(t?)[dm]*(?:-[\w-]+)?\.(?:so|pyd)")
_ADVICE = "Build every module with the --python_version that the tag names."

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


def check_python_abi(wheel: WheelFacts) -> Iterator[Defect]:
    if not wheel.name:
        return
    abi = ", ".join(sorted({f"{tag.interpreter}-{tag.abi}" for tag in wheel.tags}))
    pythons = interpreters_of(wheel)
    # A library in the wheel may supply functions that an older Python lacks.
    supplied = {name for binary in wheel.binaries.values() for name in binary.exports.python_api}
    for member in [*wheel.binaries, *wheel.foreign_binaries]:
        reasons = [_mismatch_in_name(member, pythons, abi)]
        if binary := wheel.binaries.get(member):
            reasons += (_mismatch_in_content(binary, python, supplied) for python in pythons)
        if reason := next(filter(None, reasons), None):
            yield Defect("python-abi", member, f"is not for {abi}: {reason}", _ADVICE)


def _mismatch_in_name(member: str, pythons: list[Interpreter], abi: str) -> str | None:
    if member.endswith(".abi3.so") and any(python.is_free_threaded for python in pythons):
        return "a free-threaded Python cannot load an abi3 module"
    if not (suffix := _SUFFIX.fullmatch(member)):
        return None
    named = Interpreter(int(suffix[2]), bool(suffix[3]))
    if named in pythons or f"cp3{named.minor}-none" in abi:
        return None
    return f"only Python {named.python} imports a module of that name"


def _mismatch_in_content(binary: Binary, python: Interpreter, supplied: set[str]) -> str | None:
    imports = binary.imports - supplied
    if binary.has_nanobind_before_3_12 and python.minor >= 12:
        return "its nanobind was compiled for Python 3.11 or older"
    # For abi3, c_api.py names every such function.
    for version, names in reversed(ADDED_IN.items()) if python.is_exact else ():
        if python.minor < version and (used := [n for n in names.split() if n in imports]):
            return f"it calls {used[0]}, which Python 3.{version} added"
    for version, names in REMOVED_IN.items():
        if python.minor >= version and (used := [n for n in names.split() if n in imports]):
            return f"it calls {used[0]}, which Python 3.{version} removed"
    if any(name in imports for name in _FREE_THREADED_DECREF):
        if not python.is_free_threaded:
            return "it counts references as a free-threaded Python does"
    elif python.is_free_threaded and _GIL_DECREF in imports:
        return "it counts references as a Python with the GIL does"
    return None


def has_nanobind_before_3_12(file: Seekable, imports: Collection[str]) -> bool:
    if "PyErr_NormalizeException" not in imports or "PyErr_GetRaisedException" in imports:
        return False
    constants = ElfTables(file).section_named(".rodata")
    return bool(constants and constants.contains(_OLD_NANOBIND))


CHECKS = Checks(order=50, ids=("python-abi",), of_wheel=(check_python_abi,))
