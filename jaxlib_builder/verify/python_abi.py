"""Each module was built for the Python that the wheel's tag names."""

import re
from collections.abc import Iterator

from jaxlib_builder.binaries.python_api import threading_mismatch, version_mismatch
from jaxlib_builder.verify.check import Defect
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.matching import Interpreter, interpreters_of

_SUFFIX = re.compile(r"(.*)\.(?:cpython-|cp)3(\d+)(t?)[dm]*(?:-[\w-]+)?\.(?:so|pyd)")
_ADVICE = "Build every module with the --python_version that the tag names."


def check_python_abi(wheel: WheelFacts) -> Iterator[Defect]:
    if not wheel.name:
        return
    abi = ", ".join(sorted({f"{tag.interpreter}-{tag.abi}" for tag in wheel.name.tags}))
    pythons = interpreters_of(wheel)
    # A library in the wheel may supply functions that an older Python lacks.
    supplied = {name for binary in wheel.binaries.values() for name in binary.exports.python_api}
    for member in [*wheel.binaries, *wheel.foreign_binaries]:
        reasons = [_by_name(member, pythons, abi)]
        if binary := wheel.binaries.get(member):
            reasons += (_by_content(binary, python, supplied) for python in pythons)
        if reason := next(filter(None, reasons), None):
            yield Defect("python-abi", member, f"is not for {abi}: {reason}", _ADVICE)
        elif binary and abi == "py3-none" and _is_tied_to_a_python(wheel, member):
            message = "is a Python module, but py3-none promises every Python"
            yield Defect("python-abi", member, message, "Tag the wheel with the module's ABI.")


def _by_name(member: str, pythons: list[Interpreter], abi: str) -> str | None:
    if member.endswith(".abi3.so") and any(python.is_free_threaded for python in pythons):
        return "a free-threaded Python cannot load an abi3 module"
    if not (suffix := _SUFFIX.fullmatch(member)):
        return None
    named = Interpreter(int(suffix[2]), bool(suffix[3]))
    if named in pythons or f"cp3{named.minor}-none" in abi:
        return None
    return f"only Python {named} imports a module of that name"


def _by_content(binary: Binary, python: Interpreter, supplied: set[str]) -> str | None:
    imports = binary.imports - supplied
    if binary.has_nanobind_before_3_12 and python.minor >= 12:
        return "its nanobind was compiled for Python 3.11 or older"
    return version_mismatch(imports, python.minor) or threading_mismatch(
        imports, free_threaded=python.is_free_threaded
    )


def _is_tied_to_a_python(wheel: WheelFacts, member: str) -> bool:
    return member in wheel.native_modules().values() and not member.endswith(".abi3.so")
