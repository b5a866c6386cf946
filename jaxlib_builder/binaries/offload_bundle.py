"""Lists the gfx targets in clang's offload bundles, which carry HIP code.

A bundle starts with its table of targets, so only the start of a compressed one is expanded.
"""

import re
import struct
from collections.abc import Iterator

from zlib_ng import zlib_ng

from jaxlib_builder.binaries.fatbin import MAX_ENTRIES
from jaxlib_builder.binaries.region import Region
from jaxlib_builder.targets.gpu_code import GpuCode

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_HEADER = struct.Struct("<24sQ")  # magic, number of entries
_ENTRY = struct.Struct("<QQQ")  # offset, size, length of the name that follows
# hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-
_DEVICE = re.compile(rb"[^-]+-(?:amdgcn|spirv64)-.*?-(gfx[0-9a-z-]+|amdgcnspirv)(?::[ -~]*)?")

_COMPRESSED_MAGIC = b"CCOB"
_COMPRESSED = struct.Struct("<4xHH")  # version, method
# By version: the size with this header, and the size when expanded. The first has only the latter.
_SIZES = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
_ZLIB, _ZSTD = 0, 1
_TABLE_BYTES = 64 << 10
_SCAN_BYTES = 256 << 10  # More than one block of either method.


def read_bundles(section: Region) -> Iterator[GpuCode]:
    """What each bundle of a `.hip_fatbin` section holds. There is one for each source file."""
    offset = 0
    while (offset := section.skip_padding(offset)) < section.size:
        rest = section.part(f"the HIP bundle at byte {offset}", offset, section.size - offset)
        if rest.peek(0, len(_COMPRESSED_MAGIC)) == _COMPRESSED_MAGIC:
            code, size = _read_compressed(rest)
        else:
            code, size = _read_table(rest, rest.size)
        yield code
        offset += size


def _read_table(bundle: Region, room: int) -> tuple[GpuCode, int]:
    """The targets, and the size of the bundle, which must be at most `room`."""
    magic, count = bundle.unpack(_HEADER)
    if magic != _MAGIC or count > MAX_ENTRIES:
        raise ValueError(f"{bundle.name} has no valid header")
    targets, offset, end = [], _HEADER.size, _HEADER.size
    for _ in range(count):
        start, size, length = bundle.unpack(_ENTRY, offset)
        if start + size > room or length > 1024:
            raise ValueError(f"{bundle.name} has an invalid entry")
        name = bundle.part("a target's name", offset + _ENTRY.size, length).read()
        if size and (device := _DEVICE.fullmatch(name)):
            targets.append(device[1].decode())
        offset += _ENTRY.size + length
        end = max(end, offset, start + size)
    return GpuCode.of(gfx=targets), end


def _read_compressed(bundle: Region) -> tuple[GpuCode, int]:
    version, method = bundle.unpack(_COMPRESSED)
    if version not in _SIZES or method not in (_ZLIB, _ZSTD):
        raise ValueError(f"{bundle.name} has unknown compression ({method}, version {version})")
    header = _SIZES[version]
    *stated, expanded_size = bundle.unpack(header)
    size = stated[0] if stated else _next_bundle(bundle, header.size)
    if size < header.size:
        raise ValueError(f"{bundle.name} has no valid header")
    packed = bundle.part("the compressed HIP code", header.size, size - header.size)
    table = Region.of(_expand_start(packed, method), bundle.name)
    return _read_table(table, expanded_size)[0], size


def _next_bundle(bundle: Region, offset: int) -> int:
    """Version 1 does not record its size. Like LLVM, take it to end where the next begins."""
    marker = _COMPRESSED_MAGIC + b"\1\0"
    for start in range(offset, bundle.size, _SCAN_BYTES):
        if (found := bundle.peek(start, _SCAN_BYTES + len(marker)).find(marker)) >= 0:
            return start + found
    return bundle.size


def _expand_start(packed: Region, method: int) -> bytes:
    import zstandard

    start = packed.peek(0, _SCAN_BYTES)
    try:
        if method == _ZLIB:
            return zlib_ng.decompressobj().decompress(start, _TABLE_BYTES)
        # clang sets the window to the whole bundle. Only the pages that are written take memory.
        expander = zstandard.ZstdDecompressor(max_window_size=1 << 31)
        return expander.stream_reader(start).read(_TABLE_BYTES)
    except (zlib_ng.error, zstandard.ZstdError) as error:  # type: ignore[misc]
        raise ValueError(f"{packed.name} cannot be expanded ({error})") from error
