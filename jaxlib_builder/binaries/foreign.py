"""Recognises macOS and Windows binaries. Only their system and machines are read."""

import struct
from typing import NamedTuple

from jaxlib_builder.binaries.region import Region, Seekable

_MACH_O_MACHINES = {7: "i386", 0x01000007: "x86_64", 0x0100000C: "arm64"}
_PE_MACHINES = {0x14C: "win32", 0x8664: "amd64", 0xAA64: "arm64"}


class ForeignBinary(NamedTuple):
    """A macOS or Windows binary, with its machines named as in that system's platform tags."""

    system: str
    machines: tuple[str, ...]

    def suits(self, platform: str) -> bool:
        if self.system == "Windows":
            return platform.startswith("win") and platform.endswith(self.machines)
        if platform.endswith("_universal2"):
            return {"x86_64", "arm64"} <= set(self.machines)
        return platform.startswith(("macosx_", "ios_")) and (
            any(f"_{machine}" in platform for machine in self.machines)
            or platform.endswith(("_intel", "_universal"))
        )


def read_foreign(file: Seekable) -> ForeignBinary | None:
    region = Region.of(file)
    magic = region.peek(0, 4)
    if magic in (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"):
        return _named("macOS", _MACH_O_MACHINES, region.unpack(struct.Struct("<4xI")))
    if magic == b"\xca\xfe\xba\xbe":
        (count,) = region.unpack(struct.Struct(">4xI"))
        slices = struct.Struct(">8x" + "I16x" * min(count, 16))
        return _named("macOS", _MACH_O_MACHINES, region.unpack(slices))
    if magic.startswith(b"MZ"):
        (offset,) = region.unpack(struct.Struct("<60xI"))
        return _named("Windows", _PE_MACHINES, region.unpack(struct.Struct("<4xH"), offset))
    return None


def _named(system: str, names: dict[int, str], numbers: tuple[int, ...]) -> ForeignBinary:
    return ForeignBinary(system, tuple(names.get(n, f"machine {n}") for n in numbers))
