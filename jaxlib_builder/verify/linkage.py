"""Reads what a binary takes from other binaries and gives to them, and keeps little of it."""

import array
import re
import sys
from collections.abc import Collection

from jaxlib_builder.binaries.elf import (
    SymbolVersion,
    dynamic_entries,
    dynamic_symbols,
    numbers_in,
    versions_of,
)
from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.image import read_image
from jaxlib_builder.binaries.manylinux import is_system_library
from jaxlib_builder.binaries.region import Seekable
from jaxlib_builder.binaries.system_symbols import newest_known_glibc, suppliers_of
from jaxlib_builder.verify.facts import Binary, Exports, Reference

_MODULE_HOOKS = ("PyInit_", "PyModExport_")
_PYTHON_API = ("Py", "_Py")
# A function, variable, vtable or type of one of these namespaces, or LLVM's C interface.
_LEAK = re.compile(
    r"(?:_Z(?:T[VISHW]|GV)?Z?N[KVRO]*)"
    r"(?:(?P<LLVM>4llvm|4mlir)|(?P<protobuf>6google8protobuf)|(?P<abseil>4absl))"
    r"|(?P<LLVM_>LLVM[A-Z])|(?P<abseil_>Absl[A-Z])"
)
_LISTED_GLIBC = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1")
_NO_VERSION = SymbolVersion("")

_DT_PLTRELSZ, _DT_RELA, _DT_RELASZ, _DT_JMPREL, _DT_RELACOUNT = 2, 7, 8, 23, 0x6FFFFFF9
_RELOCATION_BYTES = 24
_STEP_BYTES = _RELOCATION_BYTES << 15

# nanobind has compiled this message only for Pythons before 3.12.
_OLD_NANOBIND = b"nanobind::python_error::what(): PyErr_NormalizeException() failed!"
# pybind11 refuses every Python but the one whose version it keeps beside this message.
_PYBIND11 = b"Python version mismatch: module was compiled for Python %s"
_PYTHON_MINORS = range(6, 30)


def read_linkage(binary: Binary, file: Seekable, *, promises_3_12: bool) -> None:
    """Fills in a binary's image, its symbols, and the signs of the Python that it was built for."""
    elf = ElfTables(file)
    binary.image = read_image(elf)
    _read_symbols(binary, elf, file)
    imports = binary.imports
    is_old = "PyErr_NormalizeException" in imports and "PyErr_GetRaisedException" not in imports
    if promises_3_12 and is_old and (constants := elf.section_named(".rodata")):
        binary.has_nanobind_before_3_12 = constants.contains(_OLD_NANOBIND)
    if binary.exports.modules and "Py_GetVersion" in imports:
        binary.pybind11_pythons = _pybind11_pythons(elf)


def _read_symbols(binary: Binary, elf: ElfTables, file: Seekable) -> None:
    versions, exports = versions_of(elf), binary.exports
    imports, references, keys = set(), {}, array.array("q")
    for name, is_defined, is_weak, number, row in dynamic_symbols(file):
        version = versions.get(number, _NO_VERSION) if number > 1 else _NO_VERSION
        if is_defined:
            _count_export(exports, name)
            # A versioned definition also satisfies a reference that names no version.
            keys.extend(
                (hash((name, version.name)), hash((name, ""))) if version.name else (hash(name),)
            )
        elif not is_weak:
            if not name.startswith("_Z"):  # They can be most of them, and say nothing of Python.
                imports.add(sys.intern(name))
            if not _is_settled(name, version, binary.elf.machine):
                references[row] = Reference(sys.intern(name), version.name, version.library)
    used = _relocated(elf, references) if references else ()
    binary.imports = frozenset(imports)
    binary.references = tuple(each for row, each in references.items() if row in used)
    binary.required_versions = tuple(v for v in versions.values() if v.library and not v.is_weak)
    exports.versions = frozenset(each.name for each in versions.values() if not each.library)
    exports.keys = keys if elf.sections else None


def _count_export(exports: Exports, name: str) -> None:
    exports.count += 1
    if name.startswith(_MODULE_HOOKS):
        exports.modules.add(name.partition("_")[2])
    elif name.startswith(_PYTHON_API):
        exports.python_api.add(name)
    elif leak := _LEAK.match(name):
        exports.leaks[str(leak.lastgroup).rstrip("_")] += 1
        exports.leak_example = exports.leak_example or name


def _is_settled(name: str, version: SymbolVersion, machine: str) -> bool:
    """Says whether an import is Python's, or was linked to a version of a system library."""
    if not version.library:
        return name.startswith(_PYTHON_API) and bool(suppliers_of(name))
    if version.library in _LISTED_GLIBC and machine == "x86_64" and not suppliers_of(name):
        return not () < numbers_in(version.name) <= newest_known_glibc()
    return is_system_library(version.library, machine)


def _relocated(elf: ElfTables, rows: Collection[int]) -> set[int]:
    """Returns those rows of the symbol table that a relocation uses. The loader skips the rest."""
    if not (elf.is_64_bit and elf.is_little_endian and sys.byteorder == "little"):
        return set(rows)
    dynamic, wanted, used = dict(dynamic_entries(elf)), set(rows), set()
    # The first relocations, which are most of them, have no symbol.
    plain = dynamic.get(_DT_RELACOUNT, 0) * _RELOCATION_BYTES
    for address, size, skip in ((_DT_RELA, _DT_RELASZ, plain), (_DT_JMPREL, _DT_PLTRELSZ, 0)):
        if address in dynamic and dynamic.get(size):
            table = elf.at_address("a relocation table", dynamic[address], dynamic[size])
            if table.size % _RELOCATION_BYTES:
                raise ValueError("a relocation table has an impossible size")
            for start in range(skip, table.size, _STEP_BYTES):
                words = memoryview(table.peek(start, _STEP_BYTES)).cast("I")
                used |= wanted.intersection(words[3::6])
    return used


def _pybind11_pythons(elf: ElfTables) -> frozenset[int]:
    """Returns the minor versions that a pybind11 module's constants name. One is its Python's."""
    constants = elf.section_named(".rodata")
    if not (constants and constants.contains(_PYBIND11)):
        return frozenset()
    starts = range(0, constants.size, _STEP_BYTES)
    blocks = (constants.peek(start, _STEP_BYTES + len("3.10")) for start in starts)
    found = {int(minor) for block in blocks for minor in re.findall(rb"3\.(\d\d?)\0", block)}
    return frozenset(found.intersection(_PYTHON_MINORS))
