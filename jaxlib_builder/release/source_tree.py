"""What git says of the sources: their commit, and whatever differs from it."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.bazel.compile_commands import belongs_to_clangd
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.output.release_folder import MANIFEST, is_release_folder
from jaxlib_builder.system import process
from jaxlib_builder.system.files import sha256_of

# Without the option, asking for the status may rewrite git's index.
_GIT = ("git", "--no-optional-locks")
_SUBMODULE, _REGULAR_FILE = "160000", "100"  # As git writes their modes.


@dataclass(frozen=True)
class SourceTree:
    """A folder's state in git. `commit` is None if untracked; `outputs` are releases inside it."""

    root: Path
    commit: str | None = None
    changed: tuple[str, ...] = ()
    digest_of_changes: str | None = None
    outputs: tuple[Path, ...] = ()

    @classmethod
    def read(cls, root: Path) -> Self:
        head = process.ask([*_GIT, "rev-parse", "--show-toplevel", "HEAD"], cwd=root)
        if not head or not process.ask([*_GIT, "ls-tree", "--name-only", "HEAD"], cwd=root):
            return cls(root)
        top, commit = head.removesuffix("\n").rsplit("\n", 1)
        entries = [(entry[:2] == "??", Path(top, entry[3:])) for entry in _status(root)]
        manifests = (path for is_new, path in entries if is_new and path.name == MANIFEST)
        outputs = tuple(path.parent for path in manifests if is_release_folder(path.parent))
        changed = [p for is_new, p in entries if not (is_new and _is_output(p, root, outputs))]
        changed += _unwatched_changes(root)
        names = tuple(os.path.relpath(p, root) for p in changed if not belongs_to_clangd(p, root))
        return cls(root, commit, names, _digest(root, names) if names else None, outputs)

    @property
    def state(self) -> tuple[str | None, str | None]:
        return self.commit, self.digest_of_changes


def _status(root: Path) -> list[str]:
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    status = [*_GIT, "status", *options, "--ignore-submodules=none", "--", "."]
    listing = process.ask(status, cwd=root)
    if listing is None:
        raise RefusedError(
            f"git gave no status for {root} in time.", "Run `git status` there, then try again."
        )
    return listing.split("\0")[:-1]


def _unwatched_changes(root: Path) -> list[Path]:
    """Finds edits that `git status` hides, in files marked skip-worktree or assume-unchanged."""
    changed = []
    listing = process.ask([*_GIT, "ls-files", "-z", "-v", "--stage"], cwd=root) or ""
    for entry in listing.split("\0")[:-1]:
        fields, _, name = entry.partition("\t")
        tag, mode, blob, _ = fields.split()
        if mode == _SUBMODULE and (root / name / ".git").exists():
            changed += _unwatched_changes(root / name)
        elif tag != "H" and mode.startswith(_REGULAR_FILE) and (root / name).is_file():
            now = process.ask([*_GIT, "hash-object", "--", name], cwd=root) or ""
            changed += [root / name] if now.strip() != blob else []
    return changed


def _is_output(path: Path, root: Path, releases: Collection[Path]) -> bool:
    """Says whether this tool, Bazel or Python made the file, so that it counts as no change."""
    is_bazels_link = path.parent == root and path.name.startswith("bazel-") and path.is_symlink()
    folders = (root / "dist", *(folder for folder in releases if folder != root))
    return (
        is_bazels_link
        or path == root / RC_FILE
        or path.parent.name == "__pycache__"
        or any(path.is_relative_to(folder) for folder in folders)
    )


def _digest(root: Path, names: Collection[str]) -> str:
    contents = [(name, _content(root / name)) for name in names]
    return hashlib.sha256(ascii(contents).encode()).hexdigest()


def _content(path: Path) -> object:
    if path.is_file():
        return sha256_of(path)
    if path.is_symlink():
        return str(path.readlink())
    return SourceTree.read(path).state if (path / ".git").exists() else None
