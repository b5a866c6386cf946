"""Makes folders for `pip install -e`, and keeps the user's files when a build replaces one.

JAX's rules make such a folder themselves. That of any other wheel is made here, and holds:
  pyproject.toml       names the backend below, so that installing needs no other package
  editable-backend/    that backend, and the wheel that it hands over: metadata and a .pth file
  <each package>/      what the build made, and an __init__.py that defers to the sources
"""

import json
import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from packaging.utils import parse_wheel_filename

from jaxlib_builder.errors import BuilderError, Problem
from jaxlib_builder.project import KernelProject
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.wheels.archive import MAX_DEPTH

_LISTING = ".jaxlib-builder-files.json"
_SCHEMA = 1
# Nobody edits these by hand, and they are slow to hash.
_BINARIES = (".so", ".pyd", ".dylib", ".dll", ".whl", ".pyc")

BACKEND_FOLDER = "editable-backend"

_TEMPLATES = Path(__file__).parent / "templates"
# A Python module, or the library of our runtime: no code of the user's looks for these by path.
_MODULE = re.compile(r"\w+\.(abi3|cpython-[\w-]+)\.so|_libkernels\.so")
# Links to a package's own __init__.py, whose name the stand-in has taken.
_INIT_LINK = "__source__.py"


@dataclass(frozen=True)
class _Listing:
    """The paths that a build wrote, with the hashes of those that a user might edit."""

    files: frozenset[str]
    sha256: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> "_Listing | None":
        try:
            stored = json.loads((folder / _LISTING).read_bytes())
            listing = cls(frozenset(stored["files"]), dict(stored.get("sha256", {})))
            return listing if stored["schema"] == _SCHEMA else None
        except (OSError, KeyError, TypeError, ValueError):
            return None

    def is_untouched(self, name: str, path: Path) -> bool:
        """Says whether the build wrote `path`, and nobody has edited it."""
        if name in self.sha256:
            return _is_text(path) and sha256_of(path) == self.sha256[name]
        return name in self.files


def obstacles(folder: Path) -> Iterator[Problem]:
    """Yields the reason, if there is one, why an editable build cannot go to `folder`."""
    is_free = not os.path.lexists(folder) or (folder.is_dir() and not any(folder.iterdir()))
    if folder.is_symlink() or not (is_free or is_editable(folder)):
        yield Problem(
            f"An editable build would replace {folder}, which jaxlib-builder did not make.",
            "Choose another --output_path, or move it away.",
        )


def is_editable(folder: Path) -> bool:
    return _Listing.read(folder) is not None


def stage(tree: Path, staged: Path, destination: Path) -> None:
    """Copies `tree` to `staged` with a list of its files, unless one would replace the user's."""
    for problem in obstacles(destination):
        raise BuilderError(problem.message, problem.advice)
    for name in _users_paths(destination):
        if os.path.lexists(tree / name) and not _are_alike(tree / name, destination / name):
            raise BuilderError(
                f"The build would replace {destination / name}, which jaxlib-builder did not write "
                "as it is now.",
                "Move it away or delete it, and run again: nothing is compiled twice.",
            )
    shutil.copytree(tree, staged, symlinks=True)
    paths = {path.relative_to(tree).as_posix(): path for path in sorted(tree.rglob("*"))}
    hashes = {name: sha256_of(path) for name, path in paths.items() if _is_text(path)}
    listing = {"schema": _SCHEMA, "files": sorted([_LISTING, *paths]), "sha256": hashes}
    (staged / _LISTING).write_text(json.dumps(listing))


def move_users_files(old: Path, new: Path) -> None:
    """Moves the user's files from a replaced folder into the one that took its place.

    They are moved last, and not copied first, so that a save during the build is not lost.
    """
    for name in list(_users_paths(old)):
        if not _are_alike(old / name, new / name):
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).replace(_unused_path(new / name))


def _users_paths(folder: Path) -> Iterator[str]:
    """Yields each file that the last build did not write, or that has changed since."""
    listing = _Listing.read(folder) or _Listing(frozenset(), {})
    pending = list(folder.iterdir()) if folder.exists() else []
    while pending:
        path = pending.pop()
        name = path.relative_to(folder).as_posix()
        if _is_folder(path) and (children := list(path.iterdir())):
            pending += children
        elif not listing.is_untouched(name, path):
            yield name


def _unused_path(path: Path) -> Path:
    """Returns `path`, or else the first of `path.kept1`, `path.kept2`, ... that is not taken."""
    candidates = (Path(f"{path}.kept{number}") if number else path for number in count())
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


def _are_alike(first: Path, second: Path) -> bool:
    """Says whether both are folders, or text files with the same contents."""
    if _is_text(first) and _is_text(second):
        return first.read_bytes() == second.read_bytes()
    return _is_folder(first) and _is_folder(second)


def _is_text(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and not set(path.suffixes) & set(_BINARIES)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def unpack(wheel: Path, output_dir: Path) -> Path:
    """Turns a wheel into an editable folder beside it, to be published to `output_dir`."""
    package = wheel.name.partition("-")[0]
    folder = wheel.with_name(package)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    (backend := folder / BACKEND_FOLDER).mkdir()
    shutil.copyfile(_TEMPLATES / "pyproject.toml.in", folder / "pyproject.toml")
    shutil.copyfile(_TEMPLATES / "editable_backend.py.in", backend / "editable_backend.py")
    _move_metadata_into_wheel(folder, wheel.name, output_dir / package)
    return folder


def link_project(folder: Path, project: KernelProject) -> None:
    """Has an editable folder import a kernel project's files from its sources."""
    generated = {folder / name for name in project.generated_files}
    for source, place in project.packages.roots.items():
        _remove_copies(project.root / source, folder / place, generated)
        with_libraries = _folders_with_libraries(folder / place)
        if folder.name == project.metadata.package:  # A plugin adds to that folder's packages.
            _defer_to(project.root / source, folder / place)
        for built in with_libraries:
            _link_sources(project.root / source / built.relative_to(folder / place), built)


def _move_metadata_into_wheel(folder: Path, wheel_name: str, published: Path) -> None:
    from jaxlib_builder.wheels.writer import write_wheel

    _, version, _, tags = parse_wheel_filename(wheel_name)
    (dist_info,) = folder.glob("*.dist-info")
    metadata = {
        path.relative_to(dist_info).as_posix(): path
        for path in dist_info.rglob("*")
        if path.is_file() and path not in (dist_info / "RECORD", dist_info / "WHEEL")
    }
    members = {f"{folder.name}.pth": _path_entry(os.fspath(published)).encode()}
    tag = min(tags, key=str)
    write_wheel(folder / BACKEND_FOLDER, folder.name, version, tag, members, metadata)
    shutil.rmtree(dist_info)


def _path_entry(path: str) -> str:
    """Returns the line of a .pth file: a plain path if safe, since editors can follow that."""
    is_plain = path.isascii() and path.isprintable()  # Python reads it in the locale's encoding.
    return f"{path}\n" if is_plain else f"import sys; sys.path.append({path!a})\n"


def _remove_copies(source: Path, built: Path, generated: Collection[Path]) -> None:
    """Removes the wheel's copies of sources, which would hide later edits and deletions."""
    if built.is_dir():
        for path in built.iterdir():
            _remove_copies(source / path.name, path, generated)
        if not any(built.iterdir()):
            built.rmdir()
    elif source.is_file() and built not in generated:
        built.unlink(missing_ok=True)


def _folders_with_libraries(built: Path) -> set[Path]:
    return {path.parent for path in built.rglob("*.so") if not _MODULE.fullmatch(path.name)}


def _link_sources(source: Path, built: Path) -> None:
    """Links sources into a folder with a library, since code looks for it beside `__file__`."""
    is_outermost = not (source.parent / "__init__.py").exists()
    for path in source.glob("*"):
        link = built / (_INIT_LINK if is_outermost and path.name == "__init__.py" else path.name)
        if path.name == "__pycache__" or _MODULE.fullmatch(path.name) or link.is_symlink():
            continue
        if link.is_dir():
            _link_sources(path, link)
        elif not link.exists():
            link.symlink_to(path)


def _defer_to(source: Path, built: Path, depth: int = 0) -> None:
    """Writes what makes Python import a package or a module from its source."""
    if (init := built / "__init__.py").exists():  # The build made it.
        init.write_bytes(init.read_bytes() + f"\n__path__.append({str(source)!a})\n".encode())
    elif (source / "__init__.py").is_file():
        _write_stand_in(source / "__init__.py", init)
    elif source.is_dir() and depth < MAX_DEPTH:  # A namespace package, which projects may share.
        for path in (path for path in source.iterdir() if path.stem.isidentifier()):
            _defer_to(path, built / path.name, depth + 1)
    elif source.suffix == ".py" and not built.exists():
        _write_stand_in(source, built)


def _write_stand_in(source: Path, path: Path) -> None:
    text = (_TEMPLATES / "stand_in.py.in").read_text(encoding="utf-8")
    text = text.replace("@INIT_LINK@", _INIT_LINK).replace("@SOURCE@", ascii(os.fspath(source)))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
