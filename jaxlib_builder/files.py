"""File operations that stay correct when runs overlap or are cut short."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxlib_builder.events import Emit, Notice


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_private(path: Path, text: str) -> None:
    """Replaces `path` in one step with a file that only its owner reads, if the text differs."""
    content = os.fsencode(text)
    if path.is_file() and path.read_bytes() == content:
        return
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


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
