"""File operations that stay correct when runs overlap or are cut short."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from jaxlib_builder.events import Emit, Notice


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """What is written appears under `path` whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, text: str) -> None:
    """Replaces `path` with a file that only its owner reads, if the text differs."""
    content = os.fsencode(text)
    if not (path.is_file() and path.read_bytes() == content):
        with replacing(path, 0o600) as file:
            file.write(content)


def make_folders(folder: Path, undo: ExitStack) -> None:
    """`undo` removes those that were missing."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir()
        undo.callback(missing.rmdir)


def move(source: Path, destination: Path, undo: ExitStack) -> None:
    """Renames to a free name. `undo` renames back."""
    # Arranged first, because a signal that comes during a rename is raised as it returns.
    undo.callback(_move_back, destination, source)
    source.rename(destination)


def _move_back(moved: Path, origin: Path) -> None:
    if os.path.lexists(moved) and not os.path.lexists(origin):
        moved.rename(origin)


def obstacle_to_writing(folder: Path) -> str | None:
    """Why `folder` can be neither written to nor made, as a sentence."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return None
    fault = "is not writable" if nearest.is_dir() else "is not a folder"
    return f"Cannot write to {folder}: {'it' if nearest == folder else nearest} {fault}."


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """An empty folder with a fixed name, so that what a killed run leaves does not pile up."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def restored_on(failure: type[Exception], *paths: Path) -> Iterator[None]:
    """Puts private files back as they were if the block raises `failure`."""
    before = {path: os.fsdecode(path.read_bytes()) for path in paths if path.is_file()}
    try:
        yield
    except failure:
        for path in paths:
            if path in before:
                write_private(path, before[path])
            else:
                path.unlink(missing_ok=True)
        raise


@contextmanager
def locked(path: Path, waiting_for: str, emit: Emit) -> Iterator[None]:
    """Holds a lock that the system drops if this process dies."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        emit(Notice(f"Waiting for {waiting_for}."))
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
