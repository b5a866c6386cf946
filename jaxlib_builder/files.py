"""File operations that stay correct when runs overlap or are cut short."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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


def is_draft(path: Path) -> bool:
    """Of `replacing`. A killed run leaves one."""
    return bool(re.fullmatch(r"\.[0-9a-f]{16}\.partial", path.name))


def write_private(path: Path, text: str) -> None:
    """Replaces `path` with a file that only its owner reads, if the text differs."""
    content = os.fsencode(text)
    if not (path.is_file() and path.read_bytes() == content):
        with replacing(path, 0o600) as file:
            file.write(content)


def make_folders(folder: Path, undo: ExitStack) -> None:
    """`undo` removes those that were missing, if they are still empty."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        undo.callback(_remove_if_empty, missing)
        missing.mkdir(exist_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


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
