"""Remembers what each full build's wheels were made from, so that they can later serve as a base.

JAX's wheel rules leave the commit out of a wheel, and nothing in one tells of edited sources.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system import git
from jaxlib_builder.system.files import write_private
from jaxlib_builder.workspaces.jax.build_files import BuildGraph
from jaxlib_builder.workspaces.jax.prebuilt.changes import COMPARED, all_declared


@dataclass(frozen=True)
class Origin:
    """A commit, and what a build had in place of that commit's files or its XLA."""

    commit: str | None
    departures: list[str]

    @classmethod
    def of_checkout(cls, root: Path, xla: Path | None) -> Self:
        commit = git.revision_of(root)
        changes = git.changes_since(root, commit, COMPARED) if commit else None
        if changes is None:
            return cls(None, [])
        departures = [path for path, how in changes.items() if how != "added"]
        if added := [path for path in changes if path not in departures]:
            # A new file went in only if a target names it, as a glob does.
            with suppress(RefusedError):
                added = list(filter(all_declared(BuildGraph(root)).has_file, added))
        return cls(commit, [*departures, *added, *[str(xla)] * bool(xla)])

    @classmethod
    def recalled(cls, sha256: str, cache_dir: Path) -> Self | None:
        with suppress(OSError, TypeError, ValueError):
            return cls(**json.loads(_path_of(sha256, cache_dir).read_bytes()))
        return None


class OriginNote:
    """Looks at the checkout before a full build and after it, and notes that for each wheel."""

    def __init__(self, root: Path, xla: Path | None, cache_dir: Path) -> None:
        self._root, self._xla, self._cache_dir = root, xla, cache_dir

    def ensure(self) -> None:
        self._before = Origin.of_checkout(self._root, self._xla)

    def write(self, hashes: Iterable[str]) -> None:
        before, after = self._before, Origin.of_checkout(self._root, self._xla)
        moved = [f"commit {after.commit}"] * (after.commit != before.commit)
        origin = Origin(before.commit, sorted({*before.departures, *after.departures, *moved}))
        for sha256 in hashes:
            # The same bytes may once have come from a tree with no edits, and that still holds.
            known = Origin.recalled(sha256, self._cache_dir)
            if not (origin.departures and known and not known.departures):
                write_private(_path_of(sha256, self._cache_dir), json.dumps(asdict(origin)))


def _path_of(sha256: str, cache_dir: Path) -> Path:
    return cache_dir / "origins" / f"{sha256}.json"
