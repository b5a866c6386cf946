"""Puts a set of wheels, or of editable folders, in the output folder: all of them, or none."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from jaxlib_builder import editable
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.files import make_folders, move

_STAGING = ".publishing-"
_IN_USE = "jaxlib-builder.lock"


def publish(wheels: Sequence[Path], folder: Path) -> None:
    """Replaces files of the same names and touches no others. A failure undoes every step."""
    try:
        with ExitStack() as undo:
            make_folders(folder, undo)
            clear_after_killed_runs(folder)
            if changed := [wheel for wheel in wheels if not _is_published(wheel, folder)]:
                with staging_in(folder) as staging:
                    _swap_in(changed, staging, folder)
            undo.pop_all()
    except OSError as error:
        raise BuilderError(
            f"Cannot publish to {folder}: {error.strerror or error}.",
            "The folder is as it was. Mend that, or choose another --output_path.",
        ) from error


@contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """A scratch folder inside `folder`, because a rename is atomic only within one file system."""
    with (
        tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as staging,
        FileLock(Path(staging, _IN_USE)),
    ):
        yield Path(staging)


def clear_after_killed_runs(folder: Path) -> None:
    for lock in folder.glob(f"{_STAGING}*/{_IN_USE}"):
        with suppress(Timeout, PermissionError), FileLock(lock, blocking=False):
            # Killed between two renames, an editable folder is still in here.
            for backup in filter(Path.is_dir, lock.parent.glob("*.old")):
                if not os.path.lexists(folder / backup.stem):
                    backup.rename(folder / backup.stem)
            shutil.rmtree(lock.parent, ignore_errors=True)


def _is_published(wheel: Path, folder: Path) -> bool:
    existing = folder / wheel.name
    return existing.is_file() and filecmp.cmp(wheel, existing, shallow=False)


def _swap_in(wheels: Sequence[Path], staging: Path, folder: Path) -> None:
    moves = [
        (staging / f"{wheel.name}.new", folder / wheel.name, staging / f"{wheel.name}.old")
        for wheel in wheels
    ]
    # Whatever needs space or time comes first, so that only renames are left to go wrong.
    for wheel, (new, destination, backup) in zip(wheels, moves, strict=True):
        if wheel.is_dir():
            _stage_folder(wheel, new, destination)
        else:
            _stage_file(wheel, new, destination, backup)
    with ExitStack() as undo:
        for new, destination, backup in moves:
            if new.is_dir():
                # No rename replaces a folder that holds files.
                if destination.exists():
                    move(destination, backup, undo)
                move(new, destination, undo)
                continue
            if os.path.lexists(backup):
                undo.callback(backup.replace, destination)
            else:
                undo.callback(destination.unlink, missing_ok=True)
            new.replace(destination)
        undo.pop_all()


def _stage_file(wheel: Path, new: Path, destination: Path, backup: Path) -> None:
    with wheel.open("rb") as source, new.open("wb") as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        os.fsync(copy.fileno())
    if os.path.lexists(destination):
        shutil.copy2(destination, backup, follow_symlinks=False)


def _stage_folder(tree: Path, new: Path, destination: Path) -> None:
    for problem in editable.obstacles(destination):
        raise BuilderError(problem.message, problem.advice)
    editable.stage(tree, new, replacing=destination)
