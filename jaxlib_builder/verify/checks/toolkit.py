"""Checks that a wheel links the major version of CUDA or ROCm that its name promises."""

import re
from collections.abc import Iterator

from jaxlib_builder.targets.accelerator import CUDA, ROCM, Vendor
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect

# As in my-cuda12, cupy-cuda12x, nvidia-nccl-cu12, 1.0+cu128, 1.0+cuda12.8, 1.0+cu12torch2.4,
# 1.0+pt24cu121 and 1.0+rocm6.4.
_IN_A_NAME = {
    CUDA: re.compile(
        r"(?:(?<![a-z\d])|(?<=pt\d\d)|(?<=\.\d))cu(?:da)?[-.]?(1\d)[\dx]?"
        r"(?:(?![a-z\d])|(?=torch|cxx|cudnn))"
    ),
    ROCM: re.compile(r"(?<![a-z\d])rocm[-.]?([5-9]|1\d)\d?(?![a-z\d])"),
}
_SONAME = re.compile(r"lib(\w+?)(?:[-.][0-9a-f]{8})*\.so\.(\d+)[.\d]*")
# The libraries that have their toolkit's major version as their own.
_NUMBERED_ALIKE = {
    CUDA: re.compile(r"cudart|cublas(?:Lt)?|nvrtc|nvJitLink|nvfatbin|cupti|nvjpeg|npp[cis]\w*"),
    ROCM: re.compile(r"amdhip64|hiprtc"),
}
# For the others: by library and its version, the toolkits that have it.
_NUMBERED_APART: dict[Vendor, dict[str, dict[int, tuple[int, ...]]]] = {
    CUDA: {
        "cufft": {10: (10, 11), 11: (12,), 12: (13,)},
        "cusolver": {11: (11, 12), 12: (13,)},
        "cusparse": {11: (11,), 12: (12, 13)},
    },
    ROCM: {"rocblas": {4: (6,), 5: (7,)}, "hipblas": {2: (6,), 3: (7,)}},
}
_NEWEST_IN_THE_TABLE = {CUDA: 13, ROCM: 10}
# ROCm 10 follows ROCm 7, and keeps HIP 7 and the sonames of the libraries.
_KEPT_BY = {(ROCM, 7): (10,)}


def check_toolkit_version(wheel: WheelFacts) -> Iterator[Defect]:
    if not wheel.name:
        return
    name = f"{wheel.distribution} {wheel.name.version.local or ''} {wheel.name.build}"
    for vendor, pattern in _IN_A_NAME.items():
        named = {int(major) for major in pattern.findall(name.lower().replace("_", "-"))}
        for member, binary in wheel.binaries.items():
            linked = {each: _majors(vendor, each, named) for each in binary.elf.needed}
            linked = {library: majors for library, majors in linked.items() if majors}
            if named and (wrong := [each for each in linked if named.isdisjoint(linked[each])]):
                owners = " or ".join(map(str, linked[wrong[0]]))
                yield Defect(
                    "toolkit-version",
                    member,
                    f"needs {wrong[0]}, of {vendor.title} {owners}, "
                    f"but the wheel is named for {vendor.title} {min(named)}",
                    "Build it with the toolkit that the name promises, or correct the name.",
                )
            elif linked and not set.intersection(*map(set, linked.values())):
                message = f"mixes major versions of {vendor.title}: {', '.join(linked)}"
                advice = "Take every library from one toolkit."
                yield Defect("toolkit-version", member, message, advice, "warning")


def _majors(vendor: Vendor, library: str, named: set[int]) -> tuple[int, ...]:
    """Returns the toolkits that a library can be from, or nothing if its name does not tell."""
    if not (soname := _SONAME.fullmatch(library)):
        return ()
    stem, number = soname[1], int(soname[2])
    # A later toolkit may keep a library's version. CUDA's runtime has never done so.
    is_later = any(major > _NEWEST_IN_THE_TABLE[vendor] for major in named)
    if is_later and stem != "cudart":
        return ()
    if _NUMBERED_ALIKE[vendor].fullmatch(stem):
        majors: tuple[int, ...] = (number,)
    else:
        majors = _NUMBERED_APART[vendor].get(stem, {}).get(number, ())
    return majors + tuple(later for major in majors for later in _KEPT_BY.get((vendor, major), ()))


CHECKS = Checks(order=66, ids=("toolkit-version",), of_wheel=(check_toolkit_version,))
