"""Everything that the checks need to know about a wheel."""

import array
import collections
import functools
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.tags import Tag

from jaxlib_builder.binaries.elf import Elf, SymbolVersion
from jaxlib_builder.binaries.foreign import ForeignBinary
from jaxlib_builder.binaries.image import Image
from jaxlib_builder.binaries.manylinux import LinuxPlatform
from jaxlib_builder.targets.accelerator import Accelerator
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.wheels.layout import WheelName, installed_path
from jaxlib_builder.wheels.record import Entry

Headers = dict[str, list[str]]


class MemberFacts(NamedTuple):
    """One file of the wheel. `record_mismatch` says how RECORD is wrong about it, if it is."""

    size: int
    packed_size: int
    record_mismatch: str | None
    is_symlink: bool


@dataclass
class Exports:
    """A summary of a binary's exported symbols. `leaks` counts those of LLVM and the like.

    Names would take too much memory, so `keys` has hashes of them, as `Reference.keys` makes them.
    It is None if the file has no table of symbols that could be read.
    """

    count: int = 0
    modules: set[str] = field(default_factory=set)
    python_api: set[str] = field(default_factory=set)
    leaks: collections.Counter[str] = field(default_factory=collections.Counter)
    leak_example: str = ""
    keys: "array.array[int] | None" = None
    versions: frozenset[str] = frozenset()


class Reference(NamedTuple):
    """A symbol that a binary requires, with the version and library that it was linked to."""

    name: str
    version: str = ""
    library: str = ""

    @property
    def keys(self) -> tuple[int, int]:
        """The keys of the definitions that satisfy it: one with no version, and one with."""
        return hash(self.name), hash((self.name, self.version))


@dataclass
class Binary:
    """One ELF file. `references` leaves out what Python or a system library is sure to define."""

    elf: Elf
    image: Image = field(default_factory=Image)
    references: tuple[Reference, ...] = ()
    required_versions: tuple[SymbolVersion, ...] = ()
    imports: frozenset[str] = frozenset()
    exports: Exports = field(default_factory=Exports)
    fatbins: collections.Counter[GpuCode] = field(default_factory=collections.Counter)
    has_nanobind_before_3_12: bool = False
    pybind11_pythons: frozenset[int] = frozenset()
    ffi_version: str | None = None

    @property
    def gpu_code(self) -> GpuCode:
        return GpuCode.union(self.fatbins)


class EntryPoint(NamedTuple):
    """An entry point. `lacks_attribute` is true only if the module's source proves it missing."""

    group: str
    name: str
    module: str
    attribute: str
    lacks_attribute: bool = False


@dataclass
class WheelFacts:
    """What was read from one wheel. An unreadable part is empty or None, and `defects` says why.

    Headers have lower-case keys. `listing` has every name in the zip directory, repeats included.
    It and `record` are dropped once the checks of the wheel alone have run.
    """

    path: Path
    name: WheelName | None = None
    size: int = 0
    is_readable: bool = False
    listing: list[str] = field(default_factory=list)
    members: Mapping[str, MemberFacts] = field(default_factory=dict)
    dist_info: str = ""
    record: dict[str, Entry] | None = None
    metadata: Headers | None = None
    wheel_file: Headers | None = None
    requirements: list[Requirement] = field(default_factory=list)
    entry_points: list[EntryPoint] = field(default_factory=list)
    build_record: dict[str, Any] | None = None
    binaries: dict[str, Binary] = field(default_factory=dict)
    foreign_binaries: dict[str, ForeignBinary] = field(default_factory=dict)
    linker_scripts: list[str] = field(default_factory=list)
    defects: list[Defect] = field(default_factory=list)

    @property
    def distribution(self) -> str:
        return self.name.distribution if self.name else ""

    @functools.cached_property
    def accelerator(self) -> Accelerator:
        """The accelerator in a plugin's name. Any other wheel is for the CPU."""
        return Accelerator.of_distribution(self.distribution)

    @property
    def base_distribution(self) -> str:
        """Its name without a final accelerator: `my-kernels` for `my-kernels-cuda12`."""
        suffix = f"-{self.accelerator}" if self.accelerator.vendor else ""
        return self.distribution.removesuffix(suffix)

    @property
    def tags(self) -> frozenset[Tag]:
        return self.name.tags if self.name else frozenset()

    @property
    def platforms(self) -> list[str]:
        return self.name.platforms if self.name else []

    @property
    def linux(self) -> LinuxPlatform | None:
        """The oldest Linux that its tags promise."""
        return min(filter(None, map(LinuxPlatform.parse, self.platforms)), default=None)

    @property
    def gpu_code(self) -> GpuCode:
        return GpuCode.union(code for binary in self.binaries.values() for code in binary.fatbins)

    @functools.cached_property
    def installed(self) -> Mapping[str, str]:
        """The members' names, keyed by the paths that they are installed at."""
        return {installed_path(member): member for member in self.members}

    @functools.cached_property
    def bundled_libraries(self) -> set[str]:
        return {posixpath.basename(member) for member in self.binaries}

    def native_modules(self) -> dict[str, str]:
        """Returns the members that are extension modules, keyed by their import names."""
        modules = {}
        for member, binary in self.binaries.items():
            *packages, file = installed_path(member).split("/")
            names = [*packages, file.partition(".")[0]]
            if names[-1] in binary.exports.modules and all(map(str.isidentifier, names)):
                modules[".".join(names)] = member
        return modules
