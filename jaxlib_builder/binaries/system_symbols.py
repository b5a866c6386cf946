"""Which symbols the C library, Python and the other libraries of a Linux platform define.

ci/update_system_symbols.py writes the list from real x86-64 libraries, so that a verdict does not
depend on the machine that gives it.
"""

import functools
import re
from collections.abc import Collection
from pathlib import Path

from jaxlib_builder.binaries.elf import numbers_in
from jaxlib_builder.binaries.manylinux import LinuxPlatform

LIST = Path(__file__).with_suffix(".txt")
CXX_RUNTIME = "libstdc++.so.6"

# The libraries whose names are too many to list, or follow a rule.
_PATTERNS = {
    CXX_RUNTIME: r"_Z(?:T[VISTC]|T[hv][n\d_]+|GV|GTt)?N?[KVRO]*"
    r"(?:St(?!3__1)|S[absiod]|\d+__gnu_|10__cxxabi)"
    r"|_Z(?:n[wa]|d[la])|_ZT[IS]P?K?D?[a-z]$|__cxa_|__gxx_|__dynamic_cast$|__once_proxy$",
    "libatomic.so.1": r"_*atomic_",
    "libmvec.so.1": r"_ZGV[a-z][NM](?!.*_finite$)",
    "libexpat.so.1": r"XML_",
    "libnsl.so.1": r"_*(?:yp|nis|xdr)",
    "libGL.so.1": r"gl[A-Z]",
    **dict.fromkeys(("libX11.so.6", "libXext.so.6", "libXrender.so.1"), r"_?[Xx]|DPMS"),
    **dict.fromkeys(("libICE.so.6", "libSM.so.6"), r"_?(?:Ice|Sm)"),
    **dict.fromkeys(("libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0"), r"_?g"),
}
_RETIRED = re.compile(r"__\w+_finite|pthread_mutex\w+(?:robust|consistent)_np|xdr_(?:u_)?quad_t")
_FROM_THE_PROGRAM = ("main", "_end", "_edata", "_etext", "__bss_start", "__data_start")


def suppliers_of(name: str) -> frozenset[str]:
    """Returns what defines a symbol, such as `glibc-2.17`, `musl`, `libz.so.1` and `cp312`."""
    return _suppliers().get(name, frozenset())


def first_glibc_with(name: str) -> tuple[int, ...] | None:
    found = (numbers_in(each) for each in suppliers_of(name) if each.startswith("glibc-"))
    return next(found, None)


def is_retired(name: str) -> bool:
    """Says whether newer glibcs on x86-64 give a symbol only to binaries that name its version."""
    return bool(_RETIRED.fullmatch(name) and first_glibc_with(name))


def system_libraries_with(name: str) -> list[str]:
    """Returns the promised libraries, other than the C library, that define a symbol."""
    listed = sorted(each for each in suppliers_of(name) if each.startswith("lib"))
    return listed + [library for library, rule in _PATTERNS.items() if re.match(rule, name)]


def is_supplied(name: str, linux: LinuxPlatform, loaded: Collection[str]) -> bool:
    """Says whether a platform's C library, or one of its `loaded` libraries, defines a symbol."""
    glibc = None if linux.machine == "x86_64" and is_retired(name) else first_glibc_with(name)
    if glibc and (not linux.libc or (linux.libc == "many" and glibc <= linux.version)):
        return True
    if linux.libc != "many" and "musl" in suppliers_of(name):
        return True
    # Other machines have helper functions of their own, which the list lacks.
    if name in _FROM_THE_PROGRAM or (linux.machine != "x86_64" and name.startswith("__")):
        return True
    libraries = {*loaded, "libgcc_s.so.1"} if CXX_RUNTIME in loaded else set(loaded)
    return not libraries.isdisjoint(system_libraries_with(name))


@functools.cache
def known_pythons() -> list[str]:
    """Returns the ABI tags of the Pythons whose symbols are listed, oldest first."""
    return sorted(_every_supplier("cp3"), key=lambda abi: (numbers_in(abi), abi))


@functools.cache
def newest_known_glibc() -> tuple[int, ...]:
    return max(map(numbers_in, _every_supplier("glibc-")))


def _every_supplier(prefix: str) -> set[str]:
    return {
        each for group in set(_suppliers().values()) for each in group if each.startswith(prefix)
    }


@functools.cache
def _suppliers() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for line in LIST.read_text().splitlines():
        if not line.startswith("#"):
            suppliers, _, names = line.partition(": ")
            table |= dict.fromkeys(names.split(), frozenset(suppliers.split()))
    return table
