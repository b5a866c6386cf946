"""Questions for git. Each has an answer where there is no repository, or no git."""

from pathlib import Path

from jaxlib_builder.system import process


def revision_of(folder: Path) -> str | None:
    """None for a folder that is no clone of its own, even if it lies inside another."""
    if not (folder / ".git").exists():
        return None
    return (process.ask(["git", "rev-parse", "HEAD"], cwd=folder) or "").strip() or None


def last_commit(folder: Path) -> tuple[str, str] | None:
    """Its hash and its date."""
    answer = process.ask(["git", "show", "--no-patch", "--format=%H %as", "HEAD"], cwd=folder)
    if not answer:
        return None
    *_, commit, date = answer.split()  # A signature's check may come first.
    return commit, date
