"""Puts a set of wheels in the output folder: all of them, or none."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from jaxlib_builder.errors import BuilderError


def publish(wheels: Sequence[Path], folder: Path) -> None:
    """Replaces files of the same names and touches no others. A failure undoes every step."""
    try:
        with ExitStack() as undo:
            for missing in reversed([p for p in (folder, *folder.parents) if not p.exists()]):
                missing.mkdir()
                undo.callback(missing.rmdir)
            if changed := [wheel for wheel in wheels if not _is_published(wheel, folder)]:
                # Inside the folder, because a rename is atomic only within one file system.
                with tempfile.TemporaryDirectory(prefix=".publishing-", dir=folder) as staging:
                    _swap_in(changed, Path(staging), folder)
            undo.pop_all()
    except OSError as error:
        raise BuilderError(
            f"Cannot publish to {folder}: {error.strerror or error}.",
            "The folder is as it was. Mend that, or choose another --output_path.",
        ) from error


def _is_published(wheel: Path, folder: Path) -> bool:
    existing = folder / wheel.name
    return existing.is_file() and filecmp.cmp(wheel, existing, shallow=False)


def _swap_in(wheels: Sequence[Path], staging: Path, folder: Path) -> None:
    # Whatever needs space or time comes first, so that only renames are left to go wrong.
    for wheel in wheels:
        with wheel.open("rb") as source, (staging / f"{wheel.name}.new").open("wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
        if os.path.lexists(existing := folder / wheel.name):
            shutil.copy2(existing, staging / f"{wheel.name}.old", follow_symlinks=False)
    with ExitStack() as undo:
        for wheel in wheels:
            destination, backup = folder / wheel.name, staging / f"{wheel.name}.old"
            if os.path.lexists(backup):
                undo.callback(backup.replace, destination)
            else:
                undo.callback(destination.unlink, missing_ok=True)
            (staging / f"{wheel.name}.new").replace(destination)
        undo.pop_all()
