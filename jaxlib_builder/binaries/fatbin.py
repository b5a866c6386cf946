"""Lists the architectures in CUDA fat binaries from their headers, without decompressing them."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jaxlib_builder.binaries.region import Region

# magic, version, header size, size of all entries
_CONTAINER = struct.Struct("<IHHQ")
_MAGIC = 0xBA55ED50
# kind, header size, payload size, architecture, flags
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_PTX, _SASS = 1, 2
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
MAX_ENTRIES = 4096


@dataclass(frozen=True)
class GpuCode:
    """NVIDIA architectures with machine code (SASS) and PTX, as `sm_90`; AMD's, as `gfx942`."""

    sass: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    gfx: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, sass: Iterable[str] = (), ptx: Iterable[str] = (), gfx: Iterable[str] = ()
    ) -> "GpuCode":
        """Features are dropped from AMD targets: `gfx90a:xnack+` counts as `gfx90a`."""
        processors = {target.partition(":")[0] for target in gfx}
        return cls(in_order(sass), in_order(ptx), tuple(sorted(processors)))

    @classmethod
    def union(cls, codes: Iterable["GpuCode"]) -> "GpuCode":
        distinct = set(codes)
        return cls.of(
            (name for code in distinct for name in code.sass),
            (name for code in distinct for name in code.ptx),
            (name for code in distinct for name in code.gfx),
        )

    @property
    def cuda(self) -> "GpuCode":
        return GpuCode(self.sass, self.ptx)

    @property
    def rocm(self) -> "GpuCode":
        return GpuCode(gfx=self.gfx)

    def __bool__(self) -> bool:
        return bool(self.sass or self.ptx or self.gfx)

    def __or__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode.union((self, other))

    def __sub__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode.of(
            set(self.sass) - set(other.sass),
            set(self.ptx) - set(other.ptx),
            set(self.gfx) - set(other.gfx),
        )

    def __str__(self) -> str:
        return ", ".join([*self.sass, *(f"{name} PTX" for name in self.ptx), *self.gfx])


def split_architecture(name: str) -> tuple[int, str]:
    """`sm_90a` is (90, "a")."""
    match = re.fullmatch(r"sm_(\d+)([af]*)", name)
    assert match, name
    return int(match[1]), match[2]


def in_order(architectures: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(architectures), key=split_architecture))


def read_fatbins(section: Region) -> Iterator[GpuCode]:
    """What each fat binary of a `.nv_fatbin` section holds. There is one for each source file."""
    offset = 0
    while (offset := section.skip_padding(offset)) < section.size:
        magic, _, header_size, size = section.unpack(_CONTAINER, offset)
        if magic != _MAGIC or header_size < _CONTAINER.size:
            raise ValueError(f"no valid fatbin starts at byte {offset} of {section.name}")
        entries = _entries(section.part(f"the fatbin at byte {offset}", offset + header_size, size))
        yield GpuCode.of(
            sass=(name for kind, name in entries if kind == _SASS),
            ptx=(name for kind, name in entries if kind == _PTX),
        )
        offset += header_size + size


def _entries(fatbin: Region) -> list[tuple[int, str]]:
    entries: list[tuple[int, str]] = []
    offset = 0
    while offset < fatbin.size:
        kind, header_size, size, number, flags = fatbin.unpack(_ENTRY, offset)
        offset += header_size + size
        if header_size < _ENTRY.size or offset > fatbin.size or len(entries) == MAX_ENTRIES:
            raise ValueError(f"{fatbin.name} has an invalid entry")
        suffix = "".join(letter for letter, bit in _SUFFIX_FLAGS.items() if flags & bit)
        entries.append((kind, f"sm_{number}{suffix}"))
    return entries
