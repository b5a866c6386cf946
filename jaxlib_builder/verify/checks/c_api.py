"""Checks what a wheel for many Pythons uses of CPython's C API.

An abi3 wheel may use the stable ABI of its oldest Python. A py3-none wheel may use nothing.
"""

import functools
import posixpath
import re
from collections.abc import Iterator, Sequence

from jaxlib_builder.binaries.elf import Elf
from jaxlib_builder.binaries.manylinux import outside_libraries, vendor_libraries
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, Severity
from jaxlib_builder.verify.matching import interpreters_of

_C_API = re.compile(r"_?Py[A-Z_]")
_RETAG = "Tag the wheel with the ABI that this file was built for."


def check_stable_abi(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    oldest = next((python.minor for python in interpreters_of(wheel) if not python.is_exact), None)
    if oldest is None:
        return
    for member, used, severity in _uses_of_c_api(wheel, others):
        since = _stable_since()
        newer = [f"{n} (added in 3.{since[n]})" for n in used if since.get(n, 0) > oldest]
        if faults := [*(name for name in used if name not in since), *newer]:
            message = f"uses what the stable ABI of Python 3.{oldest} lacks: {', '.join(faults)}"
            advice = (
                f"Compile all of it with Py_LIMITED_API=0x03{oldest:02X}0000, "
                "or build a wheel for each Python."
            )
            yield Defect("python-abi", member, message, advice, "error" if newer else severity)


def check_needs_no_python(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    if not any((tag.interpreter, tag.abi) == ("py3", "none") for tag in wheel.tags):
        return
    promise = "but py3-none promises every Python"
    modules = [name for name in wheel.native_modules().values() if not name.endswith(".abi3.so")]
    for member in modules:
        yield Defect("python-abi", member, f"is a Python module, {promise}", _RETAG)
    for member, used, severity in _uses_of_c_api(wheel, others):
        if member not in modules:
            message = f"uses CPython's C API, such as {used[0]}, {promise}"
            yield Defect("python-abi", member, message, _RETAG, severity)


def _uses_of_c_api(
    wheel: WheelFacts, others: Sequence[WheelFacts]
) -> Iterator[tuple[str, list[str], Severity]]:
    """Yields each binary that takes symbols from Python, those symbols, and how sure that is.

    A library may define names like Python's, as PySide's do. So it is only a warning if the binary
    needs a library that is not in the set.
    """
    own = {name for binary in wheel.binaries.values() for name in binary.exports.python_api}
    libraries = {posixpath.basename(m): b for each in others for m, b in each.binaries.items()}
    for member, binary in wheel.binaries.items():
        needed = _of_other_wheels(wheel, binary.elf)
        supplied = own.union(*(libraries[n].exports.python_api for n in needed if n in libraries))
        if used := sorted(filter(_C_API.match, binary.imports - supplied)):
            yield member, used, "warning" if needed - libraries.keys() else "error"


def _of_other_wheels(wheel: WheelFacts, elf: Elf) -> set[str]:
    """Returns the needed libraries that neither the wheel nor the machine supplies."""
    return set(outside_libraries(elf)) - wheel.bundled_libraries - vendor_libraries(elf.needed)


@functools.cache
def _stable_since() -> dict[str, int]:
    """Returns the minor version in which each symbol joined the stable ABI."""
    from abi3info import DATAS, FUNCTIONS

    return {
        symbol.name: each.added.minor
        for table in (DATAS, FUNCTIONS)
        for symbol, each in table.items()
    }


# Its findings have the id that python_abi.py declares.
CHECKS = Checks(order=0, ids=(), of_set=(check_stable_abi, check_needs_no_python))
