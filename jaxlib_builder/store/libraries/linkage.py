"""Decides which libraries are linked statically, and which travel in the wheel."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.binaries.linking import SharedLibrary, needed_by
from jaxlib_builder.store.libraries.prefix import Package
from jaxlib_builder.system import process

# A process must have one unwinder, and every manylinux has this one.
UNWINDER = "libgcc_s.so.1"
_CXX_RUNTIME = "libstdc++.so.6"
# Their symbols would take the place of a module's own C++ runtime or OpenMP.
_NOT_OFFERED = (UNWINDER, _CXX_RUNTIME, "libgomp.so.1", "libarcher.so", "libompd.so")


@dataclass(frozen=True)
class Linkage:
    """The archives and shared libraries that a package's users link, and those that it owns."""

    archives: list[Path]
    shared: list[SharedLibrary]
    owned: list[SharedLibrary]


class Linker:
    """Decides how each package in a prefix is linked.

    `clang` is the locked compiler's folder, and `sysroot` the one with the target's C++ runtime.
    """

    def __init__(
        self, prefix: Path, packages: Iterable[Package], clang: Path, sysroot: Path
    ) -> None:
        self._clang, self._sysroot = clang, sysroot
        self._packages = list(packages)
        names = (n for each in self._packages for n in each.matching(r"lib/[^/]+\.so(\.[\w.]+)?"))
        real = {Path(name).name: (prefix / name).resolve() for name in names}
        read = {path: SharedLibrary.read(path) for path in set(real.values()) if _is_elf(path)}
        # By each of its names: libz.so, libz.so.1 and libz.so.1.3.
        self.by_name = {name: read[path] for name, path in real.items() if path in read}
        self._archives = [path for package in self._packages for path in _archives(package)]
        self._imports = {p: self._imports_of(p) for p in set(map(Path.resolve, self._archives))}
        self._must_be_shared = self._find_shared()

    def linkage_of(self, package: Package) -> Linkage:
        archives = [path for path in _archives(package) if self._is_static(path)]
        shared = [each for each in self._linkable(package) if each.path in self._must_be_shared]
        if _CXX_RUNTIME in self.by_name and self._needs_newer_runtime(archives, shared):
            shared[:0] = (self.by_name[n] for n in (_CXX_RUNTIME, UNWINDER) if n in self.by_name)
        files = {package.prefix.resolve() / name for name in package.files}
        owned = [each for each in self.by_name.values() if each.path in files]
        return Linkage(list({path.resolve(): path for path in archives}.values()), shared, owned)

    def _linkable(self, package: Package) -> list[SharedLibrary]:
        """Returns the package's shared libraries that a module may link with `-l`."""
        found = (self.by_name.get(Path(name).name) for name in package.matching(r"lib/lib.*\.so"))
        return [each for each in found if each and each.elf.soname not in _NOT_OFFERED]

    def _shared_version_of(self, archive: Path) -> Path | None:
        twin = self.by_name.get(archive.with_suffix(".so").name)
        return twin.path if twin else None

    def _is_pic(self, archive: Path) -> bool:
        return self._imports[archive.resolve()] is not None

    def _is_static(self, archive: Path) -> bool:
        return (
            self._is_pic(archive) and self._shared_version_of(archive) not in self._must_be_shared
        )

    def _find_shared(self) -> set[Path]:
        """Returns the shared libraries with no usable archive, and all that they depend on."""
        replaceable = {
            self._shared_version_of(path) for path in self._archives if self._is_pic(path)
        }
        linkable = (each for package in self._packages for each in self._linkable(package))
        shared = [each for each in linkable if each.path not in replaceable]
        # A dependency that was also linked statically would be in the process twice.
        needed = needed_by(shared, {name: each.path for name, each in self.by_name.items()})
        return {each.path for each in (*shared, *needed.values())}

    def _needs_newer_runtime(self, archives: list[Path], shared: list[SharedLibrary]) -> bool:
        """Says whether a package needs conda-forge's C++ runtime in place of the compiler's.

        C++ objects that pass between a module and a library must come from one runtime.
        """
        if any(_CXX_RUNTIME in each.elf.needed for each in shared):
            return True
        missing = {name for path in archives for name in self._imports[path.resolve()] or ()}
        return bool(missing and missing & self.by_name[_CXX_RUNTIME].symbols(defined=True))

    def _imports_of(self, archive: Path) -> set[str] | None:
        """Returns the symbols that an archive needs from elsewhere, or None if it is not PIC."""
        with tempfile.TemporaryDirectory() as scratch:
            trial = Path(scratch, "trial.so")
            command = [
                *(self._clang / "bin" / "ld.lld", "-shared", "-Bsymbolic", "-s", "-o", trial),
                *("--allow-multiple-definition", "--whole-archive", archive, "--no-whole-archive"),
                *self._sysroot.glob("lib/gcc/*/*/libstdc++.a"),
            ]
            if process.run(list(map(str, command)), lambda _: None, lambda _: None):
                return None
            return SharedLibrary.read(trial).symbols(defined=False)


def _archives(package: Package) -> list[Path]:
    return [package.prefix / name for name in package.matching(r"lib/lib[^/]+\.a")]


def _is_elf(path: Path) -> bool:
    # A file that is named like a library may be a linker script.
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
