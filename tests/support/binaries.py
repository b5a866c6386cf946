"""Small ELF files, fat binaries and HIP bundles, for tests that may not start a compiler."""

import struct
import zlib

import zstandard

X86_64, AARCH64, CUDA = 62, 183, 190
SASS, PTX = 2, 1


def fatbin(*entries):
    """Each entry is a kind, an architecture's number and, if it has any, flags."""
    body = b"".join(
        struct.pack("<HHIQ12xI8xQ16x", kind, 0x101, 64, 16, number, sum(flags)) + b"\xaa" * 16
        for kind, number, *flags in entries
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def bundle(*targets):
    names = [b"host-x86_64-unknown-linux-gnu-"]
    names += [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets]
    start = 32 + sum(24 + len(name) for name in names)
    table = b"".join(
        struct.pack("<QQQ", start + 8 * index, 8, len(name)) + name
        for index, name in enumerate(names)
    )
    return (
        b"__CLANG_OFFLOAD_BUNDLE__"
        + struct.pack("<Q", len(names))
        + table
        + b"gpu code" * len(names)
    )


def compressed(content, version, method):
    packed = (zlib.compress, zstandard.compress)[method](content)
    sizes = {
        1: struct.pack("<I", len(content)),
        2: struct.pack("<II", 24 + len(packed), len(content)),
        3: struct.pack("<QQ", 32 + len(packed), len(content)),
    }
    return b"CCOB" + struct.pack("<HH", version, method) + sizes[version] + b"checksum" + packed


class _Strings(bytearray):
    def add(self, text):
        self.extend(b"\0" + text.encode())
        return len(self) - len(text.encode())


def _hash(name):
    """The hash of the ELF standard, by which the loader compares the names of versions."""
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ ((value & 0xF0000000) >> 24)) & 0x0FFFFFFF
    return value


def _version_needs(versions, numbers, strings):
    table = b""
    for number, (library, names) in enumerate(versions.items(), 1):
        following = 16 + 16 * len(names) if number < len(versions) else 0
        table += struct.pack("<HHIII", 1, len(names), strings.add(library), 16, following)
        for index, name in enumerate(names, 1):
            step = 16 if index < len(names) else 0
            table += struct.pack("<I2xHII", _hash(name), numbers[name], strings.add(name), step)
    return table


def _version_definitions(names, numbers, strings):
    return b"".join(
        struct.pack("<H2xHHII", 1, numbers[name], 1, _hash(name), 20)
        + struct.pack("<II4x", 28 * (name != names[-1]), strings.add(name))
        for name in names
    )


def _symbol_tables(imports, exports, unused, versions, strings):
    """By section name. Each import has a relocation, which writes to the file's first bytes."""
    symbols = [name.partition("@")[::2] for name in (*imports, *unused, *exports)]
    first_export = len(imports) + len(unused)
    defined = sorted({version for _, version in symbols[first_export:]} - {""})
    needed = [version for names in versions.values() for version in names]
    numbers = {name: number for number, name in enumerate(["", *defined, *needed], 1)}
    count = len(symbols)
    rows = (
        struct.pack(
            "<IBxHQ8x", strings.add(name), 0x12, row >= first_export, 8 * (row >= first_export)
        )
        for row, (name, _) in enumerate(symbols)
    )
    used = [0, *(numbers[version] for _, version in symbols)] if len(numbers) > 1 else []
    return {
        ".dynsym": bytes(24) + b"".join(rows),
        ".hash": struct.pack(f"<{count + 4}I", 1, count + 1, count, 0, *range(count)),
        ".rela.dyn": b"".join(struct.pack("<8xII8x", 6, row + 1) for row in range(len(imports))),
        ".gnu.version": struct.pack(f"<{len(used)}H", *used),
        ".gnu.version_r": _version_needs(versions, numbers, strings),
        ".gnu.version_d": _version_definitions(defined, numbers, strings),
    }


# By name: a section's type, and the dynamic tags of its address and size.
_SECTIONS = {
    ".dynstr": (3, 5, 10),
    ".dynsym": (11, 6),
    ".hash": (5, 4),
    ".rela.dyn": (4, 7, 8),
    ".gnu.version": (0x6FFFFFFF, 0x6FFFFFF0),
    ".gnu.version_r": (0x6FFFFFFE, 0x6FFFFFFE),
    ".gnu.version_d": (0x6FFFFFFD, 0x6FFFFFFC),
}
_NAME_TAGS = {"soname": 14, "rpath": 15, "runpath": 29}


def segment(kind, flags=6, offset=0, address=0, size=0, in_memory=0, alignment=4096):
    return struct.pack(
        "<IIQQ8xQQQ", kind, flags, offset, address, size, in_memory or size, alignment
    )


def elf(
    *needed,
    machine=X86_64,
    versions=None,
    imports=(),
    exports=(),
    unused=(),
    stack_flags=6,
    sections=None,
    segments=(),
    tags=None,
    **names,
):
    """A 64-bit shared library that glibc can load. `names` may give soname, rpath and runpath.

    A symbol may end in @VERSION. `unused` are imports that no relocation refers to.
    """
    strings, versions = _Strings(), versions or {}
    dynamic = [(1, strings.add(name)) for name in dict.fromkeys([*needed, *versions])]
    dynamic += [(_NAME_TAGS[key], strings.add(text)) for key, text in names.items()]
    dynamic += [(9, 24), *(tags or {}).items()]
    tables = _symbol_tables(imports, exports, unused, versions, strings)
    contents = {".dynstr": b"", **{k: v for k, v in tables.items() if v}, **(sections or {})}
    titles = [strings.add(title) for title in contents]
    contents[".dynstr"] = bytes(strings) + b"\0"

    count = 3 + len(segments)
    start, body, table = 64 + count * 56, b"", bytes(64)
    for offset, (title, content) in zip(titles, contents.items(), strict=True):
        kind, *own_tags = _SECTIONS.get(title, (1,))
        dynamic += zip(own_tags, (start + len(body), len(content)), strict=False)
        table += struct.pack("<II16xQQI20x", offset, kind, start + len(body), len(content), 1)
        body += content + bytes(-len(content) % 8)
    entries = b"".join(struct.pack("<QQ", *entry) for entry in [*dynamic, (0, 0)])
    at, end = start + len(body), start + len(body) + len(entries)
    fields = (b"\x7fELF\2\1\1", 3, machine, 1, 64, end, 56, count, 64, len(titles) + 1, 1)
    header = struct.pack("<16sHHI8xQQ6xHHHHH", *fields) + segment(1, size=end)
    header += segment(2, 6, at, at, len(entries)) + segment(0x6474E551, stack_flags)
    return header + b"".join(segments) + body + entries + table
