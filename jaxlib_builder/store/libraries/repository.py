"""Writes the folder that Bazel sees as `@libraries`. toolchains/libraries/ reads it.

libraries.json   each package's headers, libraries and licences, as paths in this folder
prefix           a link to the unpacked packages in the store
private/         a copy of each shared library, under a name that no other copy has
"""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from jaxlib_builder import __version__
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.system import process
from jaxlib_builder.system.files import scratch_folder, sha256_of

if TYPE_CHECKING:
    from jaxlib_builder.binaries.linking import SharedLibrary
    from jaxlib_builder.store.libraries.linkage import Linkage
    from jaxlib_builder.store.libraries.prefix import Package

# Raise it whenever the same packages would give another folder.
_FORMAT = 2


@dataclass(frozen=True)
class LibraryRepository:
    """The folder behind `@libraries`. `public` are the packages that BUILD files may name.

    The other paths are folders in the store. `sysroot` is `clang`, except in a cross build.
    """

    folder: Path
    public: tuple[str, ...]
    prefix: Path
    clang: Path
    patchelf: Path
    sysroot: Path

    @classmethod
    def within(cls, parent: Path, public: tuple[str, ...], *inputs: Path) -> Self:
        """Names a folder in `parent` after all of its inputs, so that it is never out of date."""
        made_from = ascii((_FORMAT, __version__, public, inputs)).encode()
        return cls(parent / hashlib.sha256(made_from).hexdigest()[:12], public, *inputs)

    def ensure(self) -> None:
        """Creates the folder if it is missing. The caller must hold the workspace's lock."""
        if self.folder.is_dir():
            return
        shutil.rmtree(self.folder.parent, ignore_errors=True)  # Drops earlier locks' folders.
        with scratch_folder(self.folder.with_suffix(".partial")) as draft:
            self._write(draft)
            draft.rename(self.folder)

    def _write(self, folder: Path) -> None:
        from jaxlib_builder.store.libraries.linkage import UNWINDER, Linker
        from jaxlib_builder.store.libraries.prefix import read_packages

        packages = read_packages(self.prefix)
        linker = Linker(self.prefix, packages.values(), self.clang, self.sysroot)
        libraries = {each.path: each for each in linker.by_name.values()}
        names = {path: _private_name(each, keep=UNWINDER) for path, each in libraries.items()}
        renames = {name: names[each.path] for name, each in linker.by_name.items()}
        (folder / "prefix").symlink_to(self.prefix)
        (folder / "private").mkdir()
        for path, library in libraries.items():
            self._copy(library, folder / "private" / names[path], renames)
        described = {
            name: self._describe(each, linker.linkage_of(each), names)
            | {"depends": [other for other in each.depends if other in packages]}
            for name, each in packages.items()
        }
        shared = sorted(set(names.values()))
        listing = {"packages": described, "shared": shared, "system": [UNWINDER]}
        (folder / "libraries.json").write_text(json.dumps(listing))

    def _describe(
        self, package: "Package", linkage: "Linkage", names: Mapping[Path, str]
    ) -> dict[str, Any]:
        return {
            "archives": [f"prefix/{path.relative_to(self.prefix)}" for path in linkage.archives],
            "defines": package.defines,
            "headers": [f"prefix/{name}" for name in package.headers],
            "includes": [f"prefix/{name}" for name in package.includes],
            "is_public": package.name in self.public,
            "license": package.license,
            "license_files": [f"prefix/{name}" for name in package.license_files],
            "linked": list(dict.fromkeys(names[each.path] for each in linkage.shared)),
            "owned": sorted({names[each.path] for each in linkage.owned}),
            "version": package.version,
        }

    def _copy(self, library: "SharedLibrary", copy: Path, renames: Mapping[str, str]) -> None:
        from jaxlib_builder.store.libraries.isolation import isolate

        # Strip first, since stripping a patched library can misalign it.
        _run(self.clang / "bin" / "llvm-strip", "--strip-unneeded", "-o", copy, library.path)
        copy.chmod(0o755)
        isolate(copy)
        needed = (name for name in library.elf.needed if name in renames)
        changes = [word for name in needed for word in ("--replace-needed", name, renames[name])]
        patchelf = self.patchelf / "bin" / "patchelf"
        _run(patchelf, "--set-soname", copy.name, *changes, copy)
        _run(patchelf, "--set-rpath", "$ORIGIN", copy)


def _private_name(library: "SharedLibrary", keep: str) -> str:
    """Returns a name such as `libz-1a2b3c4d.so.1` for `libz.so.1`, as auditwheel would."""
    soname = library.elf.soname or library.path.name
    stem, suffix, version = soname.partition(".so")
    return soname if soname == keep else f"{stem}-{sha256_of(library.path)[:8]}{suffix}{version}"


def _run(*command: Path | str) -> None:
    output: list[str] = []
    if process.run(list(map(str, command)), output.append, lambda _: None):
        raise BuilderError(
            f"{Path(command[0]).name} cannot prepare {Path(command[-1]).name} for a wheel.",
            "Check the free disk space, or choose another version of its package.",
            details="\n".join(output),
        )
