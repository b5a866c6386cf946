"""Folders for `pip install -e`. Each lists the files that a build wrote, and only those go."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.errors import Problem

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
    shutil.copytree(tree, staged, symlinks=True)
    names = [_LISTING, *(path.relative_to(tree).as_posix() for path in tree.rglob("*"))]
    (staged / _LISTING).write_text(json.dumps({"schema": _SCHEMA, "files": sorted(names)}))
    written = {*_written_files(replacing), *names}
    for path in sorted(replacing.rglob("*")):
        name = path.relative_to(replacing)
        if name.as_posix() not in written:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not path.is_symlink():
                (staged / name).mkdir()
            else:
                shutil.copy2(path, staged / name, follow_symlinks=False)


def _written_files(folder: Path) -> list[str]:
    try:
        listing = json.loads((folder / _LISTING).read_bytes())
        return list(listing["files"]) if listing["schema"] == _SCHEMA else []
    except (OSError, KeyError, TypeError, ValueError):
        return []
