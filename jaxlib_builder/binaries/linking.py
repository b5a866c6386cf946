"""Finds faults that the linker allows, such as undefined symbols and unregistered handlers."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from jaxlib_builder.binaries.elf import Elf, dynamic_symbols, read_elf
from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.manylinux import outside_libraries

# What toolchains/python/ renames a module's own PyInit_ function to.
RENAMED_INIT = "JaxlibBuilderInit"

_BUILD_ID_OFFSET = 16  # After the note's three words and its owner, "GNU".
_INIT_FUNCTION = re.compile(rb"(PyInit_\w+)\0")
# XLA_FFI_DEFINE_HANDLER_SYMBOL(Name) makes a C function whose lambda has a static `handler`.
_HANDLER_VARIABLE = re.compile(rb"_ZGVZZ(\d+)(\w+)ENK?\d+\$_\d+clEP17XLA_FFI_CallFrameE7handler")


class SharedLibrary(NamedTuple):
    path: Path
    elf: Elf

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(path, read_elf(file))

    def symbols(self, *, defined: bool) -> set[str]:
        """Returns the symbols that it exports if `defined`, or else those that it requires."""
        with self.path.open("rb") as file:
            found = (each for each in dynamic_symbols(file) if each.is_defined == defined)
            return {each.name for each in found if defined or not each.is_weak}

    @property
    def build_id(self) -> str:
        """The id by which debuggers find its symbols, in hexadecimal, or else empty."""
        return self._section(".note.gnu.build-id")[_BUILD_ID_OFFSET:].hex()

    @property
    def cpu_features(self) -> set[str]:
        """The instruction sets that toolchains/cc/cpu_note_*.h noted in its objects."""
        return set(self._section("jaxlib_builder_cpu").decode().lower().split("\0")) - {""}

    @property
    def has_handlers(self) -> bool:
        """Says whether it holds the section that JAXLIB_BUILDER_HANDLER adds."""
        return bool(self._section("jaxlib_builder_handlers"))

    def _section(self, name: str) -> bytes:
        with self.path.open("rb") as file:
            section = ElfTables(file).section_named(name)
            return section.read() if section else b""


def libraries_among(files: Mapping[str, Path]) -> dict[str, SharedLibrary]:
    """Returns the shared libraries among a package's files, keyed by file name."""
    found = {}
    for place, path in files.items():
        if re.search(r"\.so(\.\d+)*$", place):
            with suppress(ValueError):  # It is no ELF file.
                found[place.rpartition("/")[2]] = SharedLibrary.read(path)
    return found


def needed_by(
    libraries: Iterable[SharedLibrary], available: Mapping[str, Path]
) -> dict[str, SharedLibrary]:
    """Returns those of `available` that the loader would open for `libraries`, keyed by soname."""
    found: dict[str, SharedLibrary] = {}
    waiting = list(libraries)
    while waiting:
        for name in waiting.pop().elf.needed:
            if name in available and name not in found:
                found[name] = SharedLibrary.read(available[name])
                waiting.append(found[name])
    return found


def undefined_symbols(library: SharedLibrary, carried: Mapping[str, SharedLibrary]) -> list[str]:
    """Returns the symbols that neither Python, the system nor a `carried` library defines.

    The linker cannot report them, because it must leave Python's symbols undefined.
    """
    with library.path.open("rb") as file:
        # A versioned symbol was found in a library such as glibc.
        unbound = (s for s in dynamic_symbols(file) if not (s.is_defined or s.is_versioned))
        names = [s.name for s in unbound if not (s.is_weak or s.name.startswith(("Py", "_Py")))]
    if not names or set(outside_libraries(library.elf)) - carried.keys():
        return [name for name in names if name == RENAMED_INIT]
    supplied = set().union(*(each.symbols(defined=True) for each in carried.values()))
    return [name for name in names if name not in supplied]


def used_archives(report: str) -> list[str]:
    """Returns the archives that the linker took code from, by its `--print-archive-stats` file."""
    rows = (line.split("\t", 2) for line in Path(report).read_text().splitlines()[1:])
    return [archive for _, extracted, archive in rows if int(extracted)]


def init_functions(archives: Iterable[Path]) -> list[str]:
    found = (name for path in archives for name in _INIT_FUNCTION.findall(path.read_bytes()))
    return sorted({name.decode() for name in found})


def handler_symbols(archives: Iterable[Path]) -> Iterator[str]:
    """Yields the names that were given to XLA_FFI_DEFINE_HANDLER_SYMBOL."""
    for path in archives:
        for length, name in dict.fromkeys(_HANDLER_VARIABLE.findall(path.read_bytes())):
            if int(length) == len(name):  # The name of a C++ function goes on with its types.
                yield name.decode()
