"""Lists a workspace's files as git sees them, with or without git."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system import process

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The file that marks an unpacked sdist.
PKG_INFO = "PKG-INFO"

_FILES_TO_NAME = 5


def unignored_files(folder: Path) -> Iterator[str]:
    """Yields the files and links that git does not ignore, those of submodules included.

    A submodule that is not checked out is yielded as one name.
    """
    if _is_unpacked_sdist(folder):
        yield from all_files(folder)  # What an sdist holds was chosen when it was made.
        return
    listing = _git_ls_files(folder, "--cached", "--others", "--exclude-standard")
    if not listing:  # No git, no repository, or an outer repository that ignores this folder.
        yield from _walk(folder, heeds_ignores=True)
        return
    yield from _with_submodules(folder, listing, unignored_files)


def tracked_files(folder: Path) -> frozenset[str] | None:
    """Returns the files that git tracks, those of submodules included, or None outside git."""
    if _is_unpacked_sdist(folder):
        return None
    listing = _git_ls_files(folder, "--cached")
    # An outer repository counts only if it tracks something here.
    if listing is None or not (listing or (folder / ".git").exists()):
        return None
    return frozenset(_with_submodules(folder, listing, lambda each: tracked_files(each) or ()))


def ignored_paths(root: Path, unignored: Collection[str]) -> Iterator[str]:
    """Yields what git ignores beside the `unignored` files. A folder stands for its contents."""
    folders = {""}
    for name in unignored:
        while (name := name.rpartition("/")[0]) not in folders:
            folders.add(name)
    for folder in sorted(folders):
        # A Path for each file of the workspace would take several times as long.
        for entry in sorted(os.listdir(root / folder)):  # noqa: PTH208
            name = f"{folder}/{entry}" if folder else entry
            if name not in unignored and name not in folders and not _is_empty_folder(root / name):
                yield name


def some_of(names: Sequence[str]) -> str:
    """Joins the first few names for a message, and counts the others."""
    more = len(names) - _FILES_TO_NAME
    return ", ".join(names[:_FILES_TO_NAME]) + (f" and {more} more" if more > 0 else "")


def all_files(folder: Path) -> Iterator[str]:
    """Yields every file, ignored or not, except those of git, `__pycache__` and venvs."""
    return _walk(folder, heeds_ignores=False)


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Returns a function that says whether a path matches patterns written as in .gitignore."""
    lines = list(patterns)
    return _spec(lines).match_file if lines else lambda _: False


def is_git_or_python_internal(path: Path) -> bool:
    """Says whether git, Python or venv made this file or folder."""
    return path.name in (".git", "__pycache__") or (path / "pyvenv.cfg").is_file()


def is_pattern(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (re.error, ValueError):
        return False
    return True


def _is_unpacked_sdist(folder: Path) -> bool:
    return (folder / PKG_INFO).is_file() and not (folder / ".git").exists()


def _is_empty_folder(path: Path) -> bool:
    try:
        with os.scandir(path) as entries:
            return not any(entries)
    except OSError:
        return path.is_dir()  # Nothing can ship from a folder that cannot be read.


def _git_ls_files(folder: Path, *options: str) -> str | None:
    listing = process.ask(["git", "ls-files", "-z", *options], cwd=folder)
    if listing is None and (top := _repository_around(folder)) and shutil.which("git"):
        raise RefusedError(
            f"git cannot list the files of {top}, so nothing says which of them may ship.",
            "Run `git status` there, and follow its advice.",
        )
    return listing


def _with_submodules(
    folder: Path, listing: str, files_in: Callable[[Path], Iterable[str]]
) -> Iterator[str]:
    for name in dict.fromkeys(listing.split("\0")[:-1]):
        name = name.removesuffix("/")
        if os.path.lexists(f"{folder}/{name}/.git") and not (folder / name).is_symlink():
            yield from (f"{name}/{each}" for each in files_in(folder / name))
        elif os.path.lexists(f"{folder}/{name}"):
            yield name


def _repository_around(folder: Path) -> Path | None:
    marks = ((each, each / ".git") for each in (folder, *folder.parents))
    return next((each for each, git in marks if git.is_file() or (git / "HEAD").is_file()), None)


def _spec(lines: list[str]) -> "GitIgnoreSpec":
    """Compiles the lines of a .gitignore file. Like git, it skips those that are no patterns."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(filter(is_pattern, lines))


def _walk(root: Path, *, heeds_ignores: bool) -> Iterator[str]:
    # A list of pending folders, since recursion would fail on a very deep tree.
    pending: list[tuple[Path, Mapping[Path, GitIgnoreSpec]]] = [(root, {})]
    while pending:
        folder, ignores = pending.pop()
        if heeds_ignores and (file := folder / ".gitignore").is_file():
            lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
            ignores = {folder: _spec(lines), **ignores}
        if not (heeds_ignores or os.access(folder, os.R_OK | os.X_OK)):
            continue  # Another user's ignored output, such as a container's.
        for path in folder.iterdir():
            is_folder = path.is_dir() and not path.is_symlink()
            if _is_ignored(path, ignores, is_folder=is_folder) or is_git_or_python_internal(path):
                continue
            if is_folder:
                pending.append((path, ignores))
            elif path.is_symlink() or path.is_file():
                yield path.relative_to(root).as_posix()


def _is_ignored(path: Path, ignores: Mapping[Path, "GitIgnoreSpec"], *, is_folder: bool) -> bool:
    verdicts = (
        spec.check_file(f"{path.relative_to(top)}{'/' * is_folder}").include
        for top, spec in ignores.items()
    )
    # The nearest file with a matching pattern decides.
    return next((each for each in verdicts if each is not None), False)
