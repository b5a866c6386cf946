"""What an ELF file needs from the system, and the GPU code that it carries."""

import struct
from dataclasses import dataclass
from typing import IO

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from jaxlib_builder.binaries.fatbin import GpuCode, read_fatbins

ELF_MAGIC = b"\x7fELF"
_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}


@dataclass(frozen=True)
class Elf:
    machine: str
    needed: tuple[str, ...]
    symbol_versions: frozenset[str]
    gpu_code: GpuCode


def read_elf(file: IO[bytes]) -> Elf:
    """Raises ValueError for a malformed file."""
    try:
        return _read(ELFFile(file))
    except (ELFError, OverflowError, struct.error) as error:
        raise ValueError(str(error)) from error


def _read(elf: ELFFile) -> Elf:
    if elf["e_machine"] not in _MACHINES:
        raise ValueError(f"it is for {elf['e_machine']}, not x86_64 or aarch64")
    needed: list[str] = []
    versions: set[str] = set()
    gpu_code = GpuCode()
    for section in elf.iter_sections():
        if isinstance(section, DynamicSection):
            needed += (tag.needed for tag in section.iter_tags("DT_NEEDED"))  # type: ignore[attr-defined]
        elif isinstance(section, GNUVerNeedSection):
            for library, entries in section.iter_versions():
                if not is_dynamic_loader(str(library.name)):
                    versions.update(entry.name for entry in entries)
        elif section.name == ".nv_fatbin":
            gpu_code = read_fatbins(section.data())
    return Elf(_MACHINES[elf["e_machine"]], tuple(needed), frozenset(versions), gpu_code)


def unversioned_imports(file: IO[bytes]) -> list[str]:
    """Required symbols that the linker bound to no versioned library, such as glibc."""
    elf = ELFFile(file)
    symbols, versions = map(elf.get_section_by_name, (".dynsym", ".gnu.version"))
    assert isinstance(symbols, SymbolTableSection)
    assert isinstance(versions, GNUVerSymSection)
    return [
        symbol.name
        for symbol, version in zip(symbols.iter_symbols(), versions.iter_symbols(), strict=True)
        if symbol["st_shndx"] == "SHN_UNDEF"
        and symbol["st_info"]["bind"] == "STB_GLOBAL"
        and version["ndx"] in ("VER_NDX_LOCAL", "VER_NDX_GLOBAL")
    ]


def is_dynamic_loader(library: str) -> bool:
    return library.startswith("ld-linux")
