"""Decides which of a folder's releases stay when another arrives, and which may not be replaced."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.release.manifest import Identity, Manifest


def refuse_replacing_a_final(folder: Path, present: Sequence[Manifest], new: Manifest) -> None:
    """`new` has the cells and files that are known so far."""
    for old in (each for each in present if is_same_version(each.identity, new.identity)):
        if not _is_final(old.identity, new.identity):
            continue
        # A cell that an incomplete release still lacks may be the one to supply a shared file.
        awaited = old.missing if old.identity == new.identity else []
        supplied = {name for cell in new.cells if cell.name in awaited for name in cell.files}
        if not _has_same_sources(old.identity, new.identity):
            difference = f"made from other sources (commit {old.identity.commit})"
        elif replaced := _replaced(old, new) - supplied:
            difference = f"with other bytes in {min(replaced)}"
        else:
            continue
        raise RefusedError(
            f"{folder} already holds {old.identity.project} {old.identity.version}, {difference}.",
            "Raise the version. If nobody has those files yet, pass --force to replace them.",
        )


def staying(folder: Path, present: Sequence[Manifest], new: Manifest) -> Iterator[Manifest]:
    """Yields what remains of each release. A file that was deleted or changed is no part of it."""
    for old in present:
        cells = old.cells
        if is_same_version(old.identity, new.identity):
            if not _has_same_sources(old.identity, new.identity):
                continue
            replaced = _replaced(old, new)
            cells = [cell for cell in cells if replaced.isdisjoint(cell.files)]
        names = {name for cell in cells for name in cell.files}
        files = {n: file for n, file in old.files.items() if n in names and file.is_in(folder)}
        cells = [replace(cell, files=[n for n in cell.files if n in files]) for cell in cells]
        if cells := [cell for cell in cells if set(cell.files) - new.files.keys()]:
            listed = {name: files[name] for cell in cells for name in cell.files}
            yield Manifest(old.identity, cells, listed)


def changed_files(folder: Path, release: Manifest) -> list[str]:
    present = (file for file in release.files.values() if os.path.lexists(folder / file.name))
    return [file.name for file in present if not file.is_in(folder)]


def is_same_version(old: Identity, new: Identity) -> bool:
    return old.project == new.project and Version(old.version) == Version(new.version)


def _is_final(old: Identity, new: Identity) -> bool:
    """A development version may be made again, but no other type of build replaces a release."""
    is_outranked = old.wheel_type == "release" and new.wheel_type != "release"
    return is_outranked or not Version(old.version).is_devrelease


def _has_same_sources(old: Identity, new: Identity) -> bool:
    return (old.commit, old.changes) == (new.commit, new.changes)


def _replaced(old: Manifest, new: Manifest) -> set[str]:
    return {n for n, file in new.files.items() if old.files.get(n, file).sha256 != file.sha256}
