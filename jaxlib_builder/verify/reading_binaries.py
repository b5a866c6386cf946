"""Adds to a wheel's facts what one member holds, if it is native code."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jaxlib_builder.binaries.elf import Elf, dynamic_symbols, is_host_program, read_elf
from jaxlib_builder.binaries.elf_tables import ELF_MAGIC
from jaxlib_builder.binaries.foreign import read_foreign
from jaxlib_builder.binaries.gpu import read_gpu_code
from jaxlib_builder.binaries.python_api import has_nanobind_before_3_12
from jaxlib_builder.verify.check import Defect
from jaxlib_builder.verify.facts import Binary, Exports, WheelFacts
from jaxlib_builder.wheels.member import Member

_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|pyd)$")
_LINKER_SCRIPT = (b"INPUT", b"GROUP", b"/* GNU", b"OUTPUT")
_MODULE_HOOKS = ("PyInit_", "PyModExport_")
# A function, variable, vtable or type of one of these namespaces, or LLVM's C interface.
_LEAK = re.compile(
    r"(?:_Z(?:T[VISHW]|GV)?Z?N[KVRO]*)"
    r"(?:(?P<LLVM>4llvm|4mlir)|(?P<protobuf>6google8protobuf)|(?P<abseil>4absl))"
    r"|(?P<LLVM_>LLVM[A-Z])|(?P<abseil_>Absl[A-Z])"
)


def read_binary(wheel: WheelFacts, name: str, member: Member) -> None:
    read_needs(wheel, name, member)
    if not (binary := wheel.binaries.get(name)):
        return
    with _reporting(wheel, name, "elf", "is a malformed binary"):
        binary.imports, binary.exports = _read_symbols(member)
        if _promises_3_12_or_later(wheel):
            binary.has_nanobind_before_3_12 = has_nanobind_before_3_12(member, binary.imports)
        with _reporting(wheel, name, "fatbin", "has malformed GPU code"):
            binary.fatbins = read_gpu_code(member)


def read_needs(
    wheel: WheelFacts, name: str, member: Member, read: Callable[[Member], Elf] = read_elf
) -> None:
    """Leaves out symbols and GPU code, and so inflates less."""
    with _reporting(wheel, name, "elf", "is a malformed binary"):
        if _is_loadable_elf(wheel, name, member):
            wheel.binaries[name] = Binary(read(member))


@contextmanager
def _reporting(wheel: WheelFacts, name: str, check: str, problem: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        advice = "Build it again, and check any step that strips or patches it."
        wheel.defects.append(Defect(check, name, f"{problem}: {error}", advice))


def _is_loadable_elf(wheel: WheelFacts, name: str, member: Member) -> bool:
    start = member.read(8)
    if start.startswith(ELF_MAGIC) and is_host_program(member):
        return True
    if not _SHARED_LIBRARY.search(name) or start.startswith(_LINKER_SCRIPT):
        return False
    if not (foreign := read_foreign(member)):
        raise ValueError("it is named like a shared library, but is none")
    wheel.foreign_binaries[name] = foreign
    return False


def _read_symbols(member: Member) -> tuple[frozenset[str], Exports]:
    imports, exports = set(), Exports()
    for name, is_defined, is_weak, _ in dynamic_symbols(member):
        if not is_defined:
            # No check looks at imported C++ symbols, and they can be most of them.
            if not is_weak and not name.startswith("_Z"):
                imports.add(sys.intern(name))
            continue
        exports.count += 1
        if name.startswith(_MODULE_HOOKS):
            exports.modules.add(name.partition("_")[2])
        elif name.startswith(("Py", "_Py")):
            exports.python_api.add(name)
        elif leak := _LEAK.match(name):
            exports.leaks[str(leak.lastgroup).rstrip("_")] += 1
            exports.leak_example = exports.leak_example or name
    return frozenset(imports), exports


def _promises_3_12_or_later(wheel: WheelFacts) -> bool:
    tags = wheel.name.tags if wheel.name else ()
    return any(re.match(r"cp3(1[2-9]|[2-9]\d)", tag.abi) for tag in tags)
