"""What the loader checks in an ELF file's headers before it looks at any library or symbol."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from jaxlib_builder.binaries.elf import dynamic_entries
from jaxlib_builder.binaries.elf_tables import PT_LOAD, ElfTables

SMALLEST_PAGE = 4096
_ET_EXEC = 2
_PT_NOTE, _PT_TLS = 4, 7
_DT_FLAGS, _DT_RELR, _DT_FLAGS_1 = 30, 36, 0x6FFFFFFB
_DF_STATIC_TLS, _DF_1_NOOPEN, _DF_1_PIE = 0x10, 0x40, 0x8000000
_SYSTEM_V, _GNU, _ARM_EABI = 0, 3, 64
_NEWEST_GNU_ABI = 3
_NEEDED_X86_LEVELS = struct.pack("<II", 0xC0008002, 4)
_MAX_NOTE_BYTES = 4096


class Image(NamedTuple):
    """How a binary can be mapped into a process. Each `..._fault` is a phrase, or empty."""

    header_fault: str = ""
    dlopen_fault: str = ""
    # The largest page with which every segment's address and offset agree.
    largest_page: int = 1 << 30
    keeps_own_alignment: bool = True
    static_tls_bytes: int = 0
    has_packed_relocations: bool = False
    x86_level: int = 1


def read_image(elf: ElfTables) -> Image:
    dynamic = dict(dynamic_entries(elf))
    loads = [segment for segment in elf.segments if segment.type == PT_LOAD]
    shifts = [abs(segment.address - segment.offset) for segment in loads]
    tls = sum(segment.size_in_memory for segment in elf.segments if segment.type == _PT_TLS)
    return Image(
        header_fault=next(_header_faults(elf), ""),
        dlopen_fault=_dlopen_fault(elf, dynamic),
        largest_page=min((shift & -shift for shift in shifts if shift), default=1 << 30),
        keeps_own_alignment=all(
            each.alignment % SMALLEST_PAGE == 0 and shift & (each.alignment - 1) == 0
            for each, shift in zip(loads, shifts, strict=True)
        ),
        static_tls_bytes=tls if dynamic.get(_DT_FLAGS, 0) & _DF_STATIC_TLS else 0,
        has_packed_relocations=_DT_RELR in dynamic,
        x86_level=_x86_level(elf),
    )


def _header_faults(elf: ElfTables) -> Iterator[str]:
    layout = struct.Struct(("<" if elf.is_little_endian else ">") + "6xBBB7s4xI")
    first_version, system, abi, padding, second_version = elf.file.unpack(layout)
    if (first_version, second_version) != (1, 1) or any(padding):
        yield "its ELF header has a wrong version or padding"
    if system not in (_SYSTEM_V, _GNU, _ARM_EABI):
        yield f"its ELF header names another system than Linux (OS ABI {system})"
    if abi > (_NEWEST_GNU_ABI if system == _GNU else 0):
        yield f"its ELF header names an unknown ABI version, {abi}"
    if not any(segment.type == PT_LOAD for segment in elf.segments):
        yield "it has no segment to load"


def _dlopen_fault(elf: ElfTables, dynamic: dict[int, int]) -> str:
    flags = dynamic.get(_DT_FLAGS_1, 0)
    if elf.header.type == _ET_EXEC or flags & _DF_1_PIE:
        return "it is linked as a program"
    if flags & _DF_1_NOOPEN:
        return "it is linked with -z nodlopen"
    return "" if dynamic else "it has no dynamic section"


def _x86_level(elf: ElfTables) -> int:
    """Returns the N of the x86-64-vN that the file's notes ask the loader to check for."""
    for segment in elf.segments:
        if segment.type == _PT_NOTE and segment.alignment == 8:
            note = elf.file.peek(
                min(segment.offset, elf.file.size), min(segment.size, _MAX_NOTE_BYTES)
            )
            if levels := note.partition(_NEEDED_X86_LEVELS)[2][:4]:
                return int.from_bytes(levels, "little").bit_length()
    return 1
