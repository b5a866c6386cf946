"""Asks git about a folder. The answer is None where there is no repository, or no git."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from jaxlib_builder.system import process

Change = Literal["added", "deleted", "edited"]


def revision_of(folder: Path) -> str | None:
    """Returns the commit that is checked out, if `folder` is itself the top of a clone."""
    if not (folder / ".git").exists():
        return None
    return (process.ask(["git", "rev-parse", "HEAD"], cwd=folder) or "").strip() or None


def last_commit(folder: Path) -> tuple[str, str] | None:
    """Returns the hash and the date of the commit that is checked out."""
    answer = process.ask(["git", "show", "--no-patch", "--format=%H %as", "HEAD"], cwd=folder)
    if not answer:
        return None
    *_, commit, date = answer.split()  # A signature's check may come first.
    return commit, date


def resolve(folder: Path, commit: str) -> str | None:
    """Returns the full hash of a commit, if the clone has it."""
    command = ["git", "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}"]
    return (process.ask(command, cwd=folder) or "").strip() or None


def is_ancestor(folder: Path, commit: str) -> bool:
    command = ["git", "merge-base", "--is-ancestor", commit, "HEAD"]
    return process.ask(command, cwd=folder) is not None


def text_at(folder: Path, commit: str, path: str) -> str | None:
    return process.ask(["git", "cat-file", "blob", f"{commit}:{path}"], cwd=folder)


def changes_since(folder: Path, commit: str, paths: Sequence[str]) -> dict[str, Change] | None:
    """Returns how each file at or below `paths` differs from a commit, ignored files included.

    It reads the files themselves, since `git diff` skips those that the index calls unchanged.
    """
    tree = process.ask(["git", "ls-tree", "-r", "-z", commit, "--", *paths], cwd=folder)
    if tree is None:
        return None
    before = {path: blob for blob, path in re.findall(r"100\d+ blob (\w+)\t([^\0]+)", tree)}
    found = (each for path in paths for each in (folder / path, *(folder / path).rglob("*")))
    now = {each.relative_to(folder).as_posix() for each in found if each.is_file()}
    kept = sorted(now & before.keys())
    hashes = process.ask(["git", "hash-object", "--", *kept], cwd=folder) if kept else ""
    if hashes is None:
        return None
    edited = (path for path, blob in zip(kept, hashes.split(), strict=True) if blob != before[path])
    changes: dict[str, Change] = {
        **dict.fromkeys(edited, "edited"),
        **dict.fromkeys(now - before.keys(), "added"),
        **dict.fromkeys(before.keys() - now, "deleted"),
    }
    return dict(sorted(changes.items()))
