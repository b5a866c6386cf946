"""Lists the architectures in CUDA fat binaries from their headers, without decompressing them."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# magic, version, header size, size of all entries
_CONTAINER = struct.Struct("<IHHQ")
_MAGIC = 0xBA55ED50
# kind, header size, payload size, architecture, flags
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_PTX, _SASS = 1, 2
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
_NOT_PADDING = re.compile(rb"[^\0]")


@dataclass(frozen=True)
class GpuCode:
    """Architectures, such as `sm_90`, with machine code (SASS) and with PTX."""

    sass: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()

    @classmethod
    def of(cls, sass: Iterable[str], ptx: Iterable[str]) -> "GpuCode":
        return cls(_in_order(sass), _in_order(ptx))

    def __bool__(self) -> bool:
        return bool(self.sass or self.ptx)

    def __or__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode.of(self.sass + other.sass, self.ptx + other.ptx)

    def __sub__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode.of(set(self.sass) - set(other.sass), set(self.ptx) - set(other.ptx))

    def __str__(self) -> str:
        return ", ".join([*self.sass, *(f"{architecture} PTX" for architecture in self.ptx)])


def read_fatbins(section: bytes) -> GpuCode:
    """Reads a `.nv_fatbin` section. Raises ValueError if it is malformed."""
    try:
        entries = list(_entries(section))
    except struct.error as error:
        raise ValueError("a fatbin is cut short") from error
    return GpuCode.of(
        sass=(name for kind, name in entries if kind == _SASS),
        ptx=(name for kind, name in entries if kind == _PTX),
    )


def _entries(section: bytes) -> Iterator[tuple[int, str]]:
    offset = 0
    while start := _NOT_PADDING.search(section, offset):
        magic, _, header_size, size = _CONTAINER.unpack_from(section, start.start())
        offset = start.start() + header_size
        end = offset + size
        if magic != _MAGIC or header_size < _CONTAINER.size or end > len(section):
            raise ValueError(f"no valid fatbin at byte {start.start()} of .nv_fatbin")
        while offset < end:
            kind, header_size, size, number, flags = _ENTRY.unpack_from(section, offset)
            if header_size < _ENTRY.size or offset + header_size + size > end:
                raise ValueError(f"no valid fatbin entry at byte {offset} of .nv_fatbin")
            offset += header_size + size
            suffix = "".join(letter for letter, bit in _SUFFIX_FLAGS.items() if flags & bit)
            yield kind, f"sm_{number}{suffix}"


def _in_order(architectures: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(architectures), key=lambda name: (int(name[3:].rstrip("af")), name)))
