"""Checks that each binary runs on every platform that the wheel's name promises."""

import re
from collections.abc import Iterator, Sequence

from jaxlib_builder.binaries.manylinux import (
    LinuxPlatform,
    outside_libraries,
    satisfied_platforms,
    unmet_needs,
)
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.findings import Defect


def check_platform_tag(wheel: WheelFacts) -> Iterator[Defect]:
    # Whether a library from outside the policy can be found is for needed-library to say.
    return platform_defects(wheel, wheel.platforms, with_outside_libraries=False)


def check_purelib(wheel: WheelFacts) -> Iterator[Defect]:
    for member in wheel.binaries:
        if re.match(r"[^/]+\.data/purelib/", member):
            message = "is native code in the folder for pure Python, which auditwheel refuses"
            yield Defect("platform-tag", member, message, "Move it to platlib.", "warning")


def platform_defects(
    wheel: WheelFacts, platforms: Sequence[str], *, with_outside_libraries: bool
) -> Iterator[Defect]:
    for member, foreign in wheel.foreign_binaries.items():
        if untrue := [platform for platform in platforms if not foreign.suits(platform)]:
            yield _wrong_machine(member, f"{foreign.system} {'+'.join(foreign.machines)}", untrue)
    true, parsed = "", {platform: LinuxPlatform.parse(platform) for platform in platforms}
    for member, binary in wheel.binaries.items():
        machine = binary.elf.machine
        fitting = {p for p, linux in parsed.items() if linux and linux.machine == machine}
        if untrue := [p for p in platforms if p != "any" and p not in fitting]:
            yield _wrong_machine(member, f"Linux {machine}", untrue)
            continue
        excused = wheel.bundled_libraries | set(
            () if with_outside_libraries else outside_libraries(binary.elf)
        )
        unmet = {p: needs for p in platforms if (needs := _unmet(binary, p, excused))}
        if unmet:
            true = true or true_platform(wheel)
            listed = ", ".join(dict.fromkeys(need for each in unmet.values() for need in each))
            yield Defect(
                "platform-tag",
                member,
                f"needs {listed}, so it does not satisfy {', '.join(unmet)}; "
                f"the wheel's true tag is {true}",
                "Build against an older sysroot, or give the wheel its true tag with "
                "`jaxlib-builder retag`.",
            )


def true_platform(wheel: WheelFacts) -> str:
    """Returns the widest tag that all the ELF binaries for the first one's machine satisfy."""
    each = [
        satisfied_platforms(binary.elf, wheel.bundled_libraries, binary.imports)
        for binary in wheel.binaries.values()
    ]
    alike = [platforms for platforms in each if platforms[-1] == each[0][-1]]
    shared = [tag for tag in each[0] if all(tag in platforms for platforms in alike)]
    # A binary does not show which musl it needs, and one that needs no libc suits either kind.
    claimed = wheel.linux
    if claimed and claimed.libc == "musl" and any(tag.startswith("musl") for tag in shared):
        return "musllinux_{}_{}_{}".format(*claimed.version, shared[-1].partition("_")[2])
    return shared[0]


def _unmet(binary: Binary, platform: str, excused: set[str]) -> list[str]:
    if linux := LinuxPlatform.parse(platform):
        return unmet_needs(binary.elf, linux, excused, binary.imports)
    return [f"Linux on {binary.elf.machine}"]


def _wrong_machine(member: str, built_for: str, platforms: list[str]) -> Defect:
    message = f"is built for {built_for}, but the tag says {', '.join(platforms)}"
    return Defect("machine", member, message, "Build it for that machine, or correct the tag.")


CHECKS = Checks(
    order=40, ids=("elf", "machine", "platform-tag"), of_wheel=(check_platform_tag, check_purelib)
)
