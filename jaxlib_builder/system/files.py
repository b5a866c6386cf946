"""File operations that stay correct when runs overlap or are cut short."""

import filecmp
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, Notice


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_path(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yields a temporary path to write to, and then renames that file to `path`.

    Without `overwrite`, it refuses to replace anything but a file with the same bytes.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        yield draft
        if overwrite or not os.path.lexists(path):
            draft.replace(path)
        elif not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
            raise overwrite_refusal(path)
    finally:
        draft.unlink(missing_ok=True)


def overwrite_refusal(path: Path) -> RefusedError:
    return RefusedError(
        f"{path} exists with other contents, and is left as it is.",
        "Write somewhere else, or pass --force to replace it.",
    )


@contextmanager
def atomic_write(path: Path, mode: int = 0o666, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Yields a file to write, which then appears at `path` whole or not at all."""
    with (
        atomic_path(path, overwrite=overwrite) as draft,
        open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
    ):
        yield file


def is_draft(path: Path) -> bool:
    """Says whether `path` is a temporary file of `atomic_path`, as a killed run leaves behind."""
    return bool(re.fullmatch(r"\.[0-9a-f]{16}\.partial", path.name))


def write_private(path: Path, text: str) -> None:
    """Replaces `path` with a file that only its owner reads, if the text differs."""
    content = os.fsencode(text)
    if not (path.is_file() and path.read_bytes() == content):
        with atomic_write(path, 0o600) as file:
            file.write(content)


def make_folders(folder: Path, undo: ExitStack) -> None:
    """Makes `folder` and its parents. Closing `undo` removes the new ones that are still empty."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        undo.callback(_remove_if_empty, missing)
        missing.mkdir(exist_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def obstacle_to_writing(folder: Path) -> str | None:
    """Returns a sentence on why `folder` cannot be written to or made, or None if it can."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return None
    fault = "is not writable" if nearest.is_dir() else "is not a folder"
    return f"Cannot write to {folder}: {'it' if nearest == folder else nearest} {fault}."


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """Yields `path` as an empty folder, clearing a killed run's files, and then deletes it."""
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
    """Holds a lock file for the block, and says so if it must wait for another process."""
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
