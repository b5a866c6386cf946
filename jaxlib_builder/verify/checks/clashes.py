"""Checks for libraries and symbols that would clash with another copy in the process."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from jaxlib_builder.binaries.manylinux import (
    AMD_RUNTIME,
    NVIDIA_DRIVER,
    has_private_name,
    is_system_library,
)
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.verify.installation import installed_beside

_LLVM_OPENMP = re.compile(r"lib(?:omp|iomp5)(?:-[0-9a-f]{8})*\.so[.\d]*")
_RENAME = "Give the copy a name of its own, as `auditwheel repair` does."


def check_gpu_driver(wheel: WheelFacts) -> Iterator[Defect]:
    advice = "Leave it out of the wheel (`auditwheel repair --exclude`): the machine supplies it."
    for member in wheel.members:
        names = [posixpath.basename(member)]
        if binary := wheel.binaries.get(member):
            names.append(binary.elf.soname)
        if any(map(NVIDIA_DRIVER.fullmatch, names)):
            message = "is part of NVIDIA's driver, and must match the machine's kernel module"
            yield Defect("gpu-driver", member, message, advice)
        elif any(map(AMD_RUNTIME.fullmatch, names)):
            message = "is part of AMD's GPU runtime, and a process can use only one copy of that"
            yield Defect("gpu-driver", member, message, advice, "warning")


def check_leaked_symbols(wheel: WheelFacts) -> Iterator[Defect]:
    """Finds exported symbols of libraries, such as LLVM, of which jaxlib has its own copy."""
    if wheel.distribution == "jaxlib":
        return
    for member, binary in wheel.binaries.items():
        # A library that travels under a private name is there to be linked against.
        if (leaks := binary.exports.leaks) and not has_private_name(binary.elf.soname):
            counts = ", ".join(f"{count} of {library}" for library, count in sorted(leaks.items()))
            yield Defect(
                "leaked-symbols",
                member,
                f"exports symbols that can clash with jaxlib's: {counts}, "
                f"such as {binary.exports.leak_example[:80]}",
                "Link it with a version script that exports only its entry points.",
                "warning",
            )


def check_system_names(wheel: WheelFacts) -> Iterator[Defect]:
    for member, binary in wheel.binaries.items():
        if is_system_library(name := binary.elf.soname, binary.elf.machine):
            message = f"is named {name} like the system's, and a process uses whichever loads first"
            yield Defect("library-clash", member, message, _RENAME, "warning")


def check_shared_names(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    """Finds different libraries with one soname. The loader uses the first for everybody."""
    needed = {name for binary in wheel.binaries.values() for name in binary.elf.needed}
    own = {b.elf.soname: member for member, b in wheel.binaries.items() if b.elf.soname in needed}
    for other in (wheel, *installed_beside(wheel, others)):
        for rival, binary in other.binaries.items():
            member = own.get(name := binary.elf.soname)
            if not member:
                continue
            is_same_size = wheel.members[member].size == other.members[rival].size
            if is_same_size and wheel.binaries[member].exports == binary.exports:
                continue
            place = rival if other is wheel else f"{rival} of {other.distribution}"
            message = f"is named {name} like {place}, and a process uses whichever loads first"
            # Within a wheel, its own code may choose one of them.
            if other is not wheel and (lost := _lost_with(wheel, member, binary)):
                yield Defect("library-clash", member, f"{message}; that one lacks {lost}", _RENAME)
            elif not has_private_name(name):
                yield Defect("library-clash", member, message, _RENAME, "warning")


def _lost_with(wheel: WheelFacts, member: str, rival: Binary) -> str | None:
    """Returns a symbol that the wheel takes from its own library, and that the rival lacks."""
    library = wheel.binaries[member]
    if library.exports.keys is None or rival.exports.keys is None:
        return None
    users = (each for each in wheel.binaries.values() if library.elf.soname in each.elf.needed)
    used = sorted({reference for each in users for reference in each.references})
    keys = {key for reference in used for key in reference.keys}
    ours, theirs = keys.intersection(library.exports.keys), keys.intersection(rival.exports.keys)
    lost = (
        each for each in used if theirs.isdisjoint(each.keys) and not ours.isdisjoint(each.keys)
    )
    return next((each.name for each in lost), None)


def check_openmp(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    """Finds a second copy of LLVM's or Intel's OpenMP, which ends the process when it starts."""
    copies = {
        binary.elf.soname: (each, member)
        for each in (*installed_beside(wheel, others), wheel)
        for member, binary in each.binaries.items()
        if _LLVM_OPENMP.fullmatch(binary.elf.soname)
    }
    for name, (holder, member) in copies.items():
        if holder is wheel and (rivals := sorted(copies.keys() - {name})):
            message = f"is an OpenMP runtime, as {rivals[0]} is, and the second to start aborts"
            advice = "Link everything that runs in one process against one of them."
            yield Defect("library-clash", member, message, advice, "warning")


CHECKS = Checks(
    order=70,
    ids=("gpu-driver", "leaked-symbols", "library-clash"),
    of_wheel=(check_gpu_driver, check_leaked_symbols, check_system_names),
    of_set=(check_shared_names, check_openmp),
)
