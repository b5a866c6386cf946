"""Folders for `pip install -e`. Each lists the files that a build wrote, and only those go."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.errors import BuilderError, Problem

_LISTING = ".jaxlib-builder-files.json"
_SCHEMA = 1


def obstacles(folder: Path) -> Iterator[Problem]:
    """Why an editable build cannot go to `folder`."""
    is_free = not os.path.lexists(folder) or (folder.is_dir() and not any(folder.iterdir()))
    if folder.is_symlink() or not (is_free or _written_files(folder)):
        yield Problem(
            f"An editable build would replace {folder}, which jaxlib-builder did not make.",
            "Choose another --output_path, or move it away.",
        )


def stage(tree: Path, staged: Path, replacing: Path) -> None:
    """Copies `tree`, and with it whatever others have put in the folder that it is to replace."""
    for problem in obstacles(replacing):
        raise BuilderError(problem.message, problem.advice)
    shutil.copytree(tree, staged, symlinks=True)
    names = [_LISTING, *(path.relative_to(tree).as_posix() for path in tree.rglob("*"))]
    (staged / _LISTING).write_text(json.dumps({"schema": _SCHEMA, "files": sorted(names)}))
    written = set(_written_files(replacing))
    for path in _entries_below(replacing) if replacing.exists() else ():
        name = path.relative_to(replacing)
        if name.as_posix() not in written:
            _carry_over(path, staged / name)


def _carry_over(path: Path, copy: Path) -> None:
    if os.path.lexists(copy) and not (_is_folder(path) and _is_folder(copy)):
        raise BuilderError(
            f"The build would replace {path}, which jaxlib-builder did not write.",
            "Move it away, and run again: nothing is compiled twice.",
        )
    copy.parent.mkdir(parents=True, exist_ok=True)
    if _is_folder(path):
        copy.mkdir(exist_ok=True)
    else:
        shutil.copy2(path, copy, follow_symlinks=False)


def _entries_below(folder: Path) -> Iterator[Path]:
    """Fails on a folder that cannot be listed, where `rglob` would leave it out."""
    for path in folder.iterdir():
        yield path
        if _is_folder(path):
            yield from _entries_below(path)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _written_files(folder: Path) -> list[str]:
    try:
        listing = json.loads((folder / _LISTING).read_bytes())
        return list(listing["files"]) if listing["schema"] == _SCHEMA else []
    except (OSError, KeyError, TypeError, ValueError):
        return []
