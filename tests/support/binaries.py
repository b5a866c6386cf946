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


def _version_needs(versions, strings):
    table = b""
    for number, (library, names) in enumerate(versions.items(), 1):
        following = 16 + 16 * len(names) if number < len(versions) else 0
        table += struct.pack("<HHIII", 1, len(names), strings.add(library), 16, following)
        for index, name in enumerate(names, 1):
            table += struct.pack("<8xII", strings.add(name), 16 if index < len(names) else 0)
    return table


def elf(
    *needed,
    machine=X86_64,
    versions=None,
    imports=(),
    exports=(),
    stack_flags=6,
    sections=None,
    **names,
):
    """A 64-bit shared library in one segment. `names` may give soname, rpath and runpath."""
    strings, versions = _Strings(), versions or {}
    tags = {"soname": 14, "rpath": 15, "runpath": 29}
    dynamic = [(1, strings.add(name)) for name in dict.fromkeys([*needed, *versions])]
    dynamic += [(tags[key], strings.add(text)) for key, text in names.items()]
    symbols = bytes(24) + b"".join(
        struct.pack("<IBxH16x", strings.add(name), 0x12, name in exports)
        for name in (*imports, *exports)
    )
    needs = _version_needs(versions, strings)
    titles = [".dynstr", ".dynsym", *(sections or {})]
    title_offsets = [strings.add(title) for title in titles]
    contents = [bytes(strings) + b"\0", symbols, *(sections or {}).values()]

    start = 64 + 3 * 56
    dynamic += [(5, start + len(needs)), (10, len(contents[0]))] + [(0x6FFFFFFE, start)] * bool(
        needs
    )
    body, table = needs, bytes(64)
    for title, offset, content in zip(titles, title_offsets, contents, strict=True):
        kind = {".dynstr": 3, ".dynsym": 11}.get(title, 1)
        table += struct.pack("<II16xQQI20x", offset, kind, start + len(body), len(content), 1)
        body += content
    entries = b"".join(struct.pack("<QQ", *entry) for entry in [*dynamic, (0, 0)])
    end = start + len(body) + len(entries)
    segments = [
        (1, 6, 0, end),
        (2, 6, end - len(entries), len(entries)),
        (0x6474E551, stack_flags, 0, 0),
    ]
    header = struct.pack(
        "<4sBB10xHH12xQQ6xHHHHH",
        b"\x7fELF",
        2,
        1,
        3,
        machine,
        64,
        end,
        56,
        3,
        64,
        len(titles) + 1,
        1,
    )
    header += b"".join(
        struct.pack("<IIQQ8xQ16x", t, f, at, at, size) for t, f, at, size in segments
    )
    return header + body + entries + table
