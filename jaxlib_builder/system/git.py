"""Asks git about a folder. The answer is None where there is no repository, or no git."""

from pathlib import Path

from jaxlib_builder.system import process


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
