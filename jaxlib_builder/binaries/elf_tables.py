"""The tables of an ELF file, of either word size and byte order.

Importing pyelftools and walking a large library with it costs more than all the rest of a
verification, so the few tables that matter are unpacked directly. Tests compare the two.
"""

import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from jaxlib_builder.binaries.region import Region, Seekable

ELF_MAGIC = b"\x7fELF"
_MAX_ROWS = 2_000_000
_MAX_NAME_BYTES = 1024
PT_LOAD = 1

# The fields that are used, for 32 and for 64 bits.
_LAYOUTS = {
    "header": ("16xHH8xII6xHHHHH", "16xHH12xQQ6xHHHHH"),
    "segment": ("III4xIIII", "IIQQ8xQQQ"),
    "section": ("II8xIII12x", "II16xQQI20x"),
    "dynamic": ("II", "QQ"),
    "symbol": ("I8xBxH", "IBxH16x"),
    "symbol version": ("H", "H"),
    "needed library": ("2xHIII", "2xHIII"),
    "needed version": ("4xHHII", "4xHHII"),
    "defined version": ("4xH6xII", "4xH6xII"),
    "version name": ("I", "I"),
}


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    size: int
    size_in_memory: int
    alignment: int


class Section(NamedTuple):
    name_offset: int
    type: int
    offset: int
    size: int
    link: int


class _Header(NamedTuple):
    type: int
    machine: int
    segments_offset: int
    sections_offset: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_index: int


class ElfTables:
    def __init__(self, file: Seekable) -> None:
        self.file = Region.of(file)
        magic, word_size, order = self.file.unpack(struct.Struct("4sBB"))
        if magic != ELF_MAGIC or word_size not in (1, 2) or order not in (1, 2):
            raise ValueError("it has no valid ELF header")
        self.is_64_bit, self.is_little_endian = word_size == 2, order == 1
        self.header = _Header(*self.file.unpack(self.layout("header")))

    def layout(self, table: str) -> struct.Struct:
        order = "<" if self.is_little_endian else ">"
        return struct.Struct(order + _LAYOUTS[table][self.is_64_bit])

    def rows(self, table: str, region: Region) -> Iterator[tuple[Any, ...]]:
        layout = self.layout(table)
        if region.size % layout.size or region.size // layout.size > _MAX_ROWS:
            raise ValueError(f"{region.name} has an impossible size")
        return layout.iter_unpack(region.read())

    @functools.cached_property
    def segments(self) -> list[Segment]:
        header = self.header
        rows = self._table(
            "segment", header.segments_offset, header.segment_count, header.segment_size
        )
        # With 32 bits the flags come last.
        segments = [
            Segment(*row) if self.is_64_bit else Segment._make((row[0], row[5], *row[1:5], row[6]))
            for row in rows
        ]
        if any(s.type == PT_LOAD and s.offset + s.size > self.file.size for s in segments):
            raise ValueError("a segment runs past the end of the file")
        return segments

    @functools.cached_property
    def sections(self) -> list[Section]:
        header = self.header
        rows = self._table(
            "section", header.sections_offset, header.section_count, header.section_size
        )
        return [Section(*row) for row in rows]

    def at_address(self, name: str, address: int, size: int | None = None) -> Region:
        """Returns the part of the file loaded at an address, by default to its segment's end."""
        for segment in self.segments:
            if segment.type == PT_LOAD and 0 <= (skip := address - segment.address) < segment.size:
                loaded = self.file.part("its segment", segment.offset, segment.size)
                return loaded.part(name, skip, segment.size - skip if size is None else size)
        raise ValueError(f"{name} is outside every segment")

    def content(self, name: str, section: Section) -> Region:
        return self.file.part(name, section.offset, section.size)

    def strings(self, index: int) -> bytes:
        if index >= len(self.sections):
            raise ValueError("a string table is missing")
        return self.content("a string table", self.sections[index]).read()

    def section_named(self, name: str) -> Region | None:
        section = self._by_name.get(name)
        return self.content(name, section) if section else None

    @functools.cached_property
    def _by_name(self) -> dict[str, Section]:
        names = self.strings(self.header.names_index) if self.sections else b""
        return {name_at(names, section.name_offset): section for section in self.sections}

    def _table(self, table: str, offset: int, count: int, size: int) -> Iterator[tuple[Any, ...]]:
        if count and size != self.layout(table).size:
            raise ValueError(f"its {table} headers have the wrong size")
        return self.rows(table, self.file.part(f"the {table} table", offset, count * size))


def name_at(strings: bytes, offset: int, limit: int = _MAX_NAME_BYTES) -> str:
    """Returns the name at an offset in a string table, cut to `limit` bytes."""
    if offset >= len(strings):
        raise ValueError("a name lies outside its string table")
    end = strings.find(b"\0", offset, offset + limit)
    return strings[offset : end if end >= 0 else offset + limit].decode(errors="replace")
