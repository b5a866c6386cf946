"""Lists the GPU code in an ELF file, and says which GPUs can run it.

Each source file leaves one CUDA fat binary, or one clang offload bundle of HIP code. Both start
with a table of their targets, so the code itself is never decompressed.
"""

import collections
import re
import struct
from collections.abc import Iterator
from itertools import islice

from zlib_ng import zlib_ng

from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.region import Region, Seekable
from jaxlib_builder.targets.gpu_code import GpuCode, split_architecture

_MAX_FATBINS = 100_000

# Machine code does not carry over to or from NVIDIA's embedded GPUs.
_TEGRA = (32, 53, 62, 72, 87, 101, 110)
_GENERIC_TARGETS = {
    "gfx9-generic": r"gfx90[02469c]",
    "gfx9-4-generic": r"gfx9(4[0-2]|50)",
    "gfx10-1-generic": r"gfx101\d",
    "gfx10-3-generic": r"gfx103\d",
    "gfx11-generic": r"gfx11[05]\d",
    "gfx12-generic": r"gfx120\d",
    "amdgcnspirv": r"gfx.*",
}

# magic, version, header size, size of all entries
_FATBIN_HEADER = struct.Struct("<IHHQ")
_FATBIN_MAGIC = 0xBA55ED50
# kind, header size, payload size, architecture, flags
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_PTX, _SASS = 1, 2
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
_MAX_ENTRIES = 4096

_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_BUNDLE_HEADER = struct.Struct("<24sQ")  # magic, number of entries
_BUNDLE_ENTRY = struct.Struct("<QQQ")  # offset, size, length of the name that follows
# hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-
_DEVICE = rb"[^-]+-(?:amdgcn|spirv64)-.*?-(gfx[0-9a-z-]+|amdgcnspirv)(?::[ -~]*)?"

_COMPRESSED_MAGIC = b"CCOB"
_COMPRESSED = struct.Struct("<4xHH")  # version, method
# By version: the size with this header, and the size when expanded. The first has only the latter.
_SIZES = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
_ZLIB, _ZSTD = 0, 1
_TABLE_BYTES = 64 << 10
_SCAN_BYTES = 256 << 10  # More than one block of either method.


def read_gpu_code(file: Seekable) -> collections.Counter[GpuCode]:
    """Counts the file's fat binaries and bundles by the architectures that each holds."""
    elf = ElfTables(file)
    counts: collections.Counter[GpuCode] = collections.Counter()
    for name, read in ((".nv_fatbin", read_fatbins), (".hip_fatbin", read_bundles)):
        if section := elf.section_named(name):
            for number, code in enumerate(read(section)):
                if number == _MAX_FATBINS:
                    raise ValueError(f"{name} is past the limit of {_MAX_FATBINS:,} fatbins")
                counts[code] += 1
    del counts[GpuCode()]
    return _with_relocatable_ptx(counts, elf)


def _with_relocatable_ptx(
    counts: collections.Counter[GpuCode], elf: ElfTables
) -> collections.Counter[GpuCode]:
    """Credits a device link's fatbin with its objects' PTX, which the driver can link again."""
    section = elf.section_named("__nv_relfatbin")
    objects = list(islice(read_fatbins(section), _MAX_FATBINS)) if section else []
    linked = next((code for code in counts if code.sass and not code.ptx), None)
    if not (objects and linked):
        return counts
    ptx = set.intersection(*(set(code.ptx) for code in objects))
    counts[linked] -= 1
    counts[linked | GpuCode.of(ptx=ptx)] += 1
    return +counts


def usable_on(code: GpuCode, gpu: str) -> GpuCode:
    """Returns the part of `code` that a GPU such as `sm_89` or `gfx942` can load."""
    if gpu.startswith("gfx"):
        return GpuCode.of(
            gfx=(t for t in code.gfx if t == gpu or re.fullmatch(_GENERIC_TARGETS.get(t, ""), gpu))
        )
    device, _ = split_architecture(gpu)
    return GpuCode.of(
        sass=(name for name in code.sass if _loads(name, device, is_ptx=False)),
        ptx=(name for name in code.ptx if _loads(name, device, is_ptx=True)),
    )


def _loads(architecture: str, device: int, *, is_ptx: bool) -> bool:
    number, suffix = split_architecture(architecture)
    if number >= device or "a" in suffix:
        return number == device
    if is_ptx and not suffix:
        return True
    return number // 10 == device // 10 and number not in _TEGRA and device not in _TEGRA


def read_fatbins(section: Region) -> Iterator[GpuCode]:
    """Yields the architectures of each fat binary in a `.nv_fatbin` section."""
    offset = 0
    while (offset := section.skip_padding(offset)) < section.size:
        magic, _, header_size, size = section.unpack(_FATBIN_HEADER, offset)
        if magic != _FATBIN_MAGIC or header_size < _FATBIN_HEADER.size:
            raise ValueError(f"no valid fatbin starts at byte {offset} of {section.name}")
        entries = _fatbin_entries(
            section.part(f"the fatbin at byte {offset}", offset + header_size, size)
        )
        yield GpuCode.of(
            sass=(name for kind, name in entries if kind == _SASS),
            ptx=(name for kind, name in entries if kind == _PTX),
        )
        offset += header_size + size


def _fatbin_entries(fatbin: Region) -> list[tuple[int, str]]:
    entries: list[tuple[int, str]] = []
    offset = 0
    while offset < fatbin.size:
        kind, header_size, size, number, flags = fatbin.unpack(_FATBIN_ENTRY, offset)
        offset += header_size + size
        if header_size < _FATBIN_ENTRY.size or offset > fatbin.size or len(entries) == _MAX_ENTRIES:
            raise ValueError(f"{fatbin.name} has an invalid entry")
        suffix = "".join(letter for letter, bit in _SUFFIX_FLAGS.items() if flags & bit)
        entries.append((kind, f"sm_{number}{suffix}"))
    return entries


def read_bundles(section: Region) -> Iterator[GpuCode]:
    """Yields the targets of each bundle in a `.hip_fatbin` section."""
    offset = 0
    while (offset := section.skip_padding(offset)) < section.size:
        rest = section.part(f"the HIP bundle at byte {offset}", offset, section.size - offset)
        if rest.peek(0, len(_COMPRESSED_MAGIC)) == _COMPRESSED_MAGIC:
            code, size = _read_compressed_bundle(rest)
        else:
            code, size = _read_bundle_table(rest, rest.size)
        yield code
        offset += size


def _read_bundle_table(bundle: Region, room: int) -> tuple[GpuCode, int]:
    """Returns a bundle's targets and its size, which must be at most `room`."""
    magic, count = bundle.unpack(_BUNDLE_HEADER)
    if magic != _BUNDLE_MAGIC or count > _MAX_ENTRIES:
        raise ValueError(f"{bundle.name} has no valid header")
    targets, offset, end = [], _BUNDLE_HEADER.size, _BUNDLE_HEADER.size
    for _ in range(count):
        start, size, length = bundle.unpack(_BUNDLE_ENTRY, offset)
        if start + size > room or length > 1024:
            raise ValueError(f"{bundle.name} has an invalid entry")
        name = bundle.part("a target's name", offset + _BUNDLE_ENTRY.size, length).read()
        if size and (device := re.fullmatch(_DEVICE, name)):
            targets.append(device[1].decode())
        offset += _BUNDLE_ENTRY.size + length
        end = max(end, offset, start + size)
    return GpuCode.of(gfx=targets), end


def _read_compressed_bundle(bundle: Region) -> tuple[GpuCode, int]:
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
    return _read_bundle_table(table, expanded_size)[0], size


def _next_bundle(bundle: Region, offset: int) -> int:
    """Finds where the next bundle starts, since one of version 1 does not record its size."""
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
