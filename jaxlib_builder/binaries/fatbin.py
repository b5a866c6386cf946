"""Lists the architectures in CUDA fat binaries from their headers, without decompressing them."""

import struct
from collections.abc import Iterator

from jaxlib_builder.binaries.region import Region
from jaxlib_builder.targets.gpu_code import GpuCode

# magic, version, header size, size of all entries
_CONTAINER = struct.Struct("<IHHQ")
_MAGIC = 0xBA55ED50
# kind, header size, payload size, architecture, flags
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_PTX, _SASS = 1, 2
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
MAX_ENTRIES = 4096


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
