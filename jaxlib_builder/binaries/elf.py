"""What an ELF file needs from the system, read as the dynamic loader reads it."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from jaxlib_builder.binaries.elf_tables import ElfTables, name_at
from jaxlib_builder.binaries.region import Region, Seekable

# By machine number and word size, named as platform tags name them.
_MACHINES = {
    (3, 32): "i686",
    (21, 64): "ppc64",
    (22, 64): "s390x",
    (40, 32): "armv7l",
    (62, 64): "x86_64",
    (183, 64): "aarch64",
    (243, 64): "riscv64",
    (258, 64): "loongarch64",
}
_GPU_MACHINES = (190, 224)
_ET_EXEC, _ET_DYN = 2, 3
_PT_DYNAMIC, _PT_GNU_STACK, _PF_X = 2, 0x6474E551, 1
_DT_NEEDED, _DT_STRTAB, _DT_STRSZ, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 5, 10, 14, 15, 29
_DT_VERNEED = 0x6FFFFFFE
_SHT_DYNSYM, _SHT_GNU_VERDEF, _SHT_GNU_VERSYM = 11, 0x6FFFFFFD, 0x6FFFFFFF
_VER_FLG_WEAK, _VERSION_NUMBER = 2, 0x7FFF
_STB_LOCAL, _STB_WEAK = 0, 2
_MAX_NEEDS = 4096
_MAX_SEARCH_PATH_BYTES = 1 << 20

_SKIMMED_BYTES = 1 << 20
_LIBRARY_OR_VERSION = (
    rb"\0(?=[\w+.-]{4})"  # Looking ahead halves the time: most zero bytes start no name.
    rb"(?:([\w+.-]{1,99}\.so[.\d]{0,20})|([A-Z]{3,9}_[A-Z\d][\w.]{0,30}))(?=\0)"
)


@dataclass(frozen=True)
class Elf:
    """What a binary asks of the loader. `symbol_versions` is keyed by the needed library."""

    machine: str
    needed: tuple[str, ...] = ()
    symbol_versions: Mapping[str, frozenset[str]] = field(default_factory=dict)
    soname: str = ""
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    executable_stack: bool = False

    def newest_version(self, family: str) -> str | None:
        """Returns the newest needed version of a family of symbols, such as `2.27` for `GLIBC`."""
        numbered = [
            found[1]
            for library, versions in self.symbol_versions.items()
            for version in versions
            if (found := re.fullmatch(rf"{family}_([0-9.]+)", version))
            and not is_dynamic_loader(library)
        ]
        return max(numbered, key=numbers_in, default=None)


class Symbol(NamedTuple):
    """A dynamic symbol. `row` is its place in the table, and `version` a key of `versions_of`."""

    name: str
    is_defined: bool
    is_weak: bool
    version: int
    row: int

    @property
    def is_versioned(self) -> bool:
        return self.version > 1


class SymbolVersion(NamedTuple):
    """A version that a binary needs from `library`, or defines itself if that is empty."""

    name: str
    library: str = ""
    is_weak: bool = False


def is_host_program(file: Seekable) -> bool:
    """Says whether the file is an executable or shared library, not an object or GPU code."""
    header = ElfTables(file).header
    return header.type in (_ET_EXEC, _ET_DYN) and header.machine not in _GPU_MACHINES


def read_elf(file: Seekable) -> Elf:
    """Reads what a binary needs. It stops at the dynamic section, to spare inflating the rest."""
    elf = ElfTables(file)
    machine = _machine_of(elf)
    stack = [segment.flags for segment in elf.segments if segment.type == _PT_GNU_STACK]
    # Where a library does not say, the loader assumes the worst on x86.
    executable_stack = bool(stack[-1] & _PF_X) if stack else machine in ("x86_64", "i686")
    if not (entries := dynamic_entries(elf)):
        return Elf(machine, executable_stack=executable_stack)
    last = dict(entries)
    if _DT_STRTAB not in last or _DT_STRSZ not in last:
        raise ValueError("its dynamic section has no string table")
    strings = elf.at_address("the string table", last[_DT_STRTAB], last[_DT_STRSZ]).read()

    def folders(tag: int) -> tuple[str, ...]:
        text = name_at(strings, last[tag], _MAX_SEARCH_PATH_BYTES) if tag in last else ""
        return tuple(filter(None, text.split(":")))

    versions: dict[str, frozenset[str]] = {}
    for _, (name, library, _) in _needed_versions(elf, last.get(_DT_VERNEED), strings):
        versions[library] = versions.get(library, frozenset()) | {name}
    return Elf(
        machine,
        needed=tuple(name_at(strings, value) for tag, value in entries if tag == _DT_NEEDED),
        symbol_versions=versions,
        soname=name_at(strings, last[_DT_SONAME]) if _DT_SONAME in last else "",
        rpath=() if _DT_RUNPATH in last else folders(_DT_RPATH),
        runpath=folders(_DT_RUNPATH),
        executable_stack=executable_stack,
    )


def dynamic_symbols(file: Seekable) -> Iterator[Symbol]:
    """Yields the symbols that the file imports and exports."""
    elf = ElfTables(file)
    by_type = {section.type: section for section in elf.sections}
    if not (table := by_type.get(_SHT_DYNSYM)):
        return
    symbols = elf.rows("symbol", elf.content("the symbol table", table))
    strings = elf.strings(table.link)
    versions: Iterator[tuple[int, ...]] = itertools.repeat((0,))
    if indices := by_type.get(_SHT_GNU_VERSYM):
        versions = elf.rows("symbol version", elf.content("the version table", indices))
    for row, ((name, info, section), (version,)) in enumerate(zip(symbols, versions, strict=False)):
        if (binding := info >> 4) != _STB_LOCAL:
            is_weak = binding == _STB_WEAK
            yield Symbol(
                name_at(strings, name), section != 0, is_weak, version & _VERSION_NUMBER, row
            )


def versions_of(elf: ElfTables) -> dict[int, SymbolVersion]:
    """Returns the versions that the file needs and defines, keyed as its symbols refer to them."""
    by_type = {section.type: section for section in elf.sections}
    if _SHT_GNU_VERSYM not in by_type or _SHT_DYNSYM not in by_type:
        return {}
    strings = elf.strings(by_type[_SHT_DYNSYM].link)
    versions = dict(_needed_versions(elf, dict(dynamic_entries(elf)).get(_DT_VERNEED), strings))
    if defined := by_type.get(_SHT_GNU_VERDEF):
        table, offset = elf.content("the list of defined versions", defined), 0
        for _ in range(_VERSION_NUMBER):
            number, first, following = table.unpack(elf.layout("defined version"), offset)
            (name,) = table.unpack(elf.layout("version name"), offset + first)
            versions[number] = SymbolVersion(name_at(strings, name))
            if not following:
                break
            offset += following
    return versions


def is_dynamic_loader(library: str) -> bool:
    return library.startswith(("ld-linux", "ld64.so.", "ld-musl-"))


@functools.lru_cache
def numbers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", text)))


def _machine_of(elf: ElfTables) -> str:
    number, bits = elf.header.machine, 64 if elf.is_64_bit else 32
    name = _MACHINES.get((number, bits), f"{bits}-bit ELF machine {number}")
    return "ppc64le" if name == "ppc64" and elf.is_little_endian else name


def dynamic_entries(elf: ElfTables) -> list[tuple[int, int]]:
    """Returns the tags and values of the dynamic section."""
    for segment in elf.segments:
        if segment.type == _PT_DYNAMIC:
            region = elf.file.part("the dynamic section", segment.offset, segment.size)
            rows = itertools.takewhile(lambda row: row[0], elf.rows("dynamic", region))
            if len(entries := list(itertools.islice(rows, _MAX_NEEDS))) == _MAX_NEEDS:
                raise ValueError("its dynamic section has no end")
            return entries
    return []


def _needed_versions(
    elf: ElfTables, address: int | None, strings: bytes
) -> Iterator[tuple[int, SymbolVersion]]:
    if address is None:
        return
    library_row, version_row = elf.layout("needed library"), elf.layout("needed version")
    name = "the list of needed versions"
    # Its size is recorded nowhere. Reading a bounded piece also bounds the work on a bad one.
    table = Region.of(elf.at_address(name, address).peek(0, _MAX_NEEDS * version_row.size), name)
    offset, budget = 0, _MAX_NEEDS
    while True:
        count, library, first, following = table.unpack(library_row, offset)
        if (budget := budget - count - 1) < 0:
            raise ValueError(f"{name} has no end")
        library_name, at = name_at(strings, library), offset + first
        for _ in range(count):
            flags, number, version, step = table.unpack(version_row, at)
            is_weak = bool(flags & _VER_FLG_WEAK)
            yield (
                number & _VERSION_NUMBER,
                SymbolVersion(name_at(strings, version), library_name, is_weak),
            )
            at += step
        if not following:
            return
        offset += following


def skim_elf(file: Seekable) -> Elf:
    """Estimates what a large library needs from the names in its first megabyte.

    The dynamic section, which says which of those names are needed, lies past all the code. The
    estimate counts every name instead.
    """
    elf = ElfTables(file)
    names = re.findall(_LIBRARY_OR_VERSION, elf.file.peek(0, _SKIMMED_BYTES))
    needed = tuple(dict.fromkeys(library.decode() for library, _ in names if library))
    versions = frozenset(version.decode() for _, version in names if version)
    if "libc.so.6" not in needed or not any(name.startswith("GLIBC_") for name in versions):
        return read_elf(file)  # The names are elsewhere, as after patchelf.
    return Elf(_machine_of(elf), needed, {"libc.so.6": versions})
