"""Checks for libraries and symbols that would clash with another copy in the process."""

import posixpath
import re
from collections.abc import Iterator

from jaxlib_builder.binaries.manylinux import AMD_RUNTIME, NVIDIA_DRIVER
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect

_PRIVATE_NAME = re.compile(r".+-[0-9a-f]{8}\.so")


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
        if (leaks := binary.exports.leaks) and not _PRIVATE_NAME.match(binary.elf.soname):
            counts = ", ".join(f"{count} of {library}" for library, count in sorted(leaks.items()))
            yield Defect(
                "leaked-symbols",
                member,
                f"exports symbols that can clash with jaxlib's: {counts}, "
                f"such as {binary.exports.leak_example[:80]}",
                "Link it with a version script that exports only its entry points.",
                "warning",
            )


CHECKS = Checks(
    order=70,
    ids=("gpu-driver", "leaked-symbols"),
    of_wheel=(check_gpu_driver, check_leaked_symbols),
)
