"""Keeps a wheel's copy of a C++ library apart from any other copy in the process.

A private file name is not enough. The loader merges "unique" symbols by their names alone, which
corrupts the streams of two C++ runtimes. And it would bind a reference to GLIBCXX_3.4 to whichever
runtime another package has made global, while auditwheel would hold it against the machine's.
"""

import io
import re
import struct
from pathlib import Path

from jaxlib_builder.binaries.elf_tables import ElfTables, Section

_SHT_DYNSYM = 11
_SHT_VERSIONS = (0x6FFFFFFD, 0x6FFFFFFE)  # Version definitions and version requirements.
_STB_WEAK, _STB_GNU_UNIQUE = 2, 10
_SYMBOL_SIZE, _BINDING_OFFSET = 24, 4
_RUNTIME_VERSION = re.compile(rb"(?<=\0)(GLIBCXX|CXXABI)(_[\w.]+)(?=\0)")
# Each new name is as long as the old, so that nothing in the file moves.
_PRIVATE = {b"GLIBCXX": b"WHEELXX", b"CXXABI": b"WHLABI"}


def isolate(library: Path) -> None:
    """Changes a 64-bit library in place. Libraries that link each other must all be changed."""
    content = bytearray(library.read_bytes())
    sections = ElfTables(io.BytesIO(content)).sections
    for symbols in (section for section in sections if section.type == _SHT_DYNSYM):
        _weaken_unique_symbols(content, symbols)
        hashes = _rename_versions(content, sections[symbols.link])
        for table in (section for section in sections if section.type in _SHT_VERSIONS):
            for at in range(table.offset, table.offset + table.size, 4):
                word = bytes(content[at : at + 4])
                content[at : at + 4] = hashes.get(word, word)
    library.write_bytes(content)


def _weaken_unique_symbols(content: bytearray, symbols: Section) -> None:
    for at in range(symbols.offset + _BINDING_OFFSET, symbols.offset + symbols.size, _SYMBOL_SIZE):
        if content[at] >> 4 == _STB_GNU_UNIQUE:
            content[at] = _STB_WEAK << 4 | content[at] & 0xF


def _rename_versions(content: bytearray, strings: Section) -> dict[bytes, bytes]:
    """Renames the C++ runtime's symbol versions, and maps each old name's hash to the new one."""
    hashes = {}
    end = strings.offset + strings.size
    for found in _RUNTIME_VERSION.finditer(bytes(content), strings.offset, end):
        content[found.start() : found.end()] = name = _PRIVATE[found[1]] + found[2]
        hashes[_elf_hash(found[0])] = _elf_hash(name)
    return hashes


def _elf_hash(name: bytes) -> bytes:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return struct.pack("<I", value)
