"""Tells the files that a build wrote into an editable folder from those that are the user's."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from jaxlib_builder.errors import BuilderError, Problem
from jaxlib_builder.system.files import sha256_of

_LISTING = ".jaxlib-builder-files.json"
_SCHEMA = 1
# Nobody edits these by hand, and they are slow to hash.
_BINARIES = (".so", ".pyd", ".dylib", ".dll", ".whl", ".pyc")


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

    def vouches_for(self, name: str, path: Path) -> bool:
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


def stage(tree: Path, staged: Path, replacing: Path) -> None:
    """Copies `tree` and lists its files. Refuses if one would replace a file of the user's."""
    for problem in obstacles(replacing):
        raise BuilderError(problem.message, problem.advice)
    for name in _users_paths(replacing):
        if os.path.lexists(tree / name) and not _are_alike(tree / name, replacing / name):
            raise BuilderError(
                f"The build would replace {replacing / name}, which jaxlib-builder did not write "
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
            (old / name).replace(_free_path(new / name))


def _users_paths(folder: Path) -> Iterator[str]:
    """Yields each file that the last build did not write, or that has changed since."""
    listing = _Listing.read(folder) or _Listing(frozenset(), {})
    pending = list(folder.iterdir()) if folder.exists() else []
    while pending:
        path = pending.pop()
        name = path.relative_to(folder).as_posix()
        if _is_folder(path) and (children := list(path.iterdir())):
            pending += children
        elif not listing.vouches_for(name, path):
            yield name


def _free_path(path: Path) -> Path:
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
