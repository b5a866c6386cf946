"""Checks that the dynamic loader will map each binary into a process."""

import re
from collections.abc import Iterator

from jaxlib_builder.binaries.image import SMALLEST_PAGE
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.findings import Defect, Severity

_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_LARGE_PAGE, _LARGE_PAGE_MACHINES = 65536, ("aarch64", "ppc64le")
_IGNORES_ALIGNMENT = (2, 35)
# What glibc sets aside for the static TLS of every library that is opened after the start.
_SPARE_STATIC_TLS = 1664
_PATCHED = "Link it again. If it is both stripped and patched, strip it before patchelf runs."


def check_executable_stack(wheel: WheelFacts) -> Iterator[Defect]:
    for member, binary in wheel.binaries.items():
        if binary.elf.executable_stack:
            yield Defect(
                "executable-stack",
                member,
                "asks for an executable stack, which glibc 2.41 and SELinux refuse",
                "Link it with -Wl,-z,noexecstack.",
            )


def check_loadable(wheel: WheelFacts) -> Iterator[Defect]:
    for member, binary in wheel.binaries.items():
        is_library = bool(_LIBRARY.search(member))
        # Any other file, such as one of debugging symbols, is not for the loader.
        if is_library or binary.elf.needed:
            faults = (*_segment_faults(wheel, binary), *_other_faults(binary, is_library))
            yield from (Defect("loadable", member, *fault) for fault in faults)


def _segment_faults(wheel: WheelFacts, binary: Binary) -> Iterator[tuple[str, str, Severity]]:
    image, linux = binary.image, wheel.linux
    is_old_glibc = linux and linux.libc == "many" and linux.version < _IGNORES_ALIGNMENT
    if image.largest_page < SMALLEST_PAGE:
        message = "has a misaligned segment: its address and its offset differ within a page"
        yield message, _PATCHED, "error"
    elif is_old_glibc and not image.keeps_own_alignment:
        message = "has a segment whose stated alignment is wrong, which glibc before 2.35 refuses"
        yield message, _PATCHED, "error"
    elif image.largest_page < _LARGE_PAGE and linux and linux.machine in _LARGE_PAGE_MACHINES:
        message = "has segments that a kernel with 64 KiB pages cannot map"
        yield message, "Link it with -Wl,-z,max-page-size=65536.", "warning"


def _other_faults(binary: Binary, is_library: bool) -> Iterator[tuple[str, str, Severity]]:
    image = binary.image
    if fault := image.header_fault or (image.dlopen_fault if is_library else ""):
        yield f"cannot be loaded: {fault}", "Link it again for Linux, with -shared.", "error"
    from_glibc = binary.elf.symbol_versions.get("libc.so.6")
    if image.has_packed_relocations and from_glibc and "GLIBC_ABI_DT_RELR" not in from_glibc:
        message = "has packed relocations, and does not ask for the glibc that reads them"
        yield message, "Link it without --pack-dyn-relocs.", "error"
    if is_library and image.static_tls_bytes > _SPARE_STATIC_TLS:
        size = f"{image.static_tls_bytes:,} bytes"
        message = (
            f"may need {size} of static TLS, and glibc has about {_SPARE_STATIC_TLS:,} to spare"
        )
        yield message, "Compile it without -ftls-model=initial-exec.", "warning"
    if image.x86_level > 1:
        message = f"is marked as needing x86-64-v{image.x86_level}, which its tag does not promise"
        yield message, "Build it for plain x86-64, or tell its users.", "warning"


CHECKS = Checks(
    order=55,
    ids=("executable-stack", "loadable"),
    of_wheel=(check_executable_stack, check_loadable),
)
