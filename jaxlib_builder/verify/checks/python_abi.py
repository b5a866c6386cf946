"""Checks that each module was built for the Python that the wheel's tag names.

JAX's modules have no ABI in their names, so their contents are the only evidence about them.
"""

import re
from collections.abc import Iterator

from jaxlib_builder.binaries.system_symbols import known_pythons, suppliers_of
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.verify.matching import Interpreter, interpreters_of

_SUFFIX = re.compile(r"(.*)\.(?:cpython-|cp)3(\d+)(t?)[dm]*(?:-[\w-]+)?\.(?:so|pyd)")
_ADVICE = "Build every module with the --python_version that the tag names."

_MACHINE_IN_SUFFIX = re.compile(r"\.cpython-3\w+-(x86_64|aarch64)-linux-\w+\.so$")

# Py_DECREF is inlined, and calls one of these when it frees an object.
_FREE_THREADED_DECREF = ("_Py_DecRefShared", "_Py_MergeZeroLocalRefcount")
_GIL_DECREF = "_Py_Dealloc"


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
            reasons.append(wheel.linux and _machine_in_name(member, wheel.linux.machine))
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


def _machine_in_name(member: str, machine: str) -> str | None:
    named = _MACHINE_IN_SUFFIX.search(member)
    is_wrong = named and named[1] != machine
    return f"a Python on {machine} does not import a module of that name" if is_wrong else None


def _mismatch_in_content(binary: Binary, python: Interpreter, supplied: set[str]) -> str | None:
    imports = binary.imports - supplied
    if binary.has_nanobind_before_3_12 and python.minor >= 12:
        return "its nanobind was compiled for Python 3.11 or older"
    if binary.pybind11_pythons and python.minor not in binary.pybind11_pythons:
        return f"its pybind11 was compiled for another Python than 3.{python.minor}"
    if any(name in imports for name in _FREE_THREADED_DECREF):
        if not python.is_free_threaded:
            return "it counts references as a free-threaded Python does"
    elif python.is_free_threaded and _GIL_DECREF in imports:
        return "it counts references as a Python with the GIL does"
    # For abi3, c_api.py names every such symbol.
    return _lacking_symbol(imports, python) if python.is_exact else None


def _lacking_symbol(imports: frozenset[str], python: Interpreter) -> str | None:
    """Names an import that only other Pythons export. An unlisted one counts as the nearest."""
    known = [abi for abi in known_pythons() if abi.endswith("t") == python.is_free_threaded]
    nearest = min(known, key=lambda abi: abs(int(abi[3:].rstrip("t")) - python.minor))
    for name in sorted(name for name in imports if name.startswith(("Py", "_Py"))):
        having = [abi for abi in known_pythons() if abi in suppliers_of(name)]
        if not having or nearest in having:
            continue
        # An unlisted free-threaded Python has what its version exports with the GIL.
        if nearest != python.abi and python.abi.rstrip("t") in having:
            continue
        span = having[0] if len(having) == 1 else f"{having[0]} to {having[-1]}"
        return f"it uses {name}, which Python {python.python} lacks; it is in {span}"
    return None


CHECKS = Checks(order=50, ids=("python-abi",), of_wheel=(check_python_abi,))
