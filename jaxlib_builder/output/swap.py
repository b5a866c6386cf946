"""Swaps entries of an output folder for new ones, so that no way of stopping loses both.

The work is staged inside the folder, because a rename is atomic only within one file system. What
is leaving moves to `old`; then `new` is renamed `arriving`, and its entries move into place. So
whoever finds a stopped swap can tell whether to take it back or to finish it.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.output import editable
from jaxlib_builder.system.files import make_folders

STAGING_PREFIX = ".publishing-"

_MARK = "made-by-jaxlib-builder"
_LOCK = "in-use.lock"


class Swap:
    """One swap in its staging folder. The caller fills `new`, and then calls `commit`."""

    def __init__(self, staging: Path) -> None:
        self.new = staging / "new"
        self._staging, self._folder = staging, staging.parent
        self._old, self._arriving = staging / "old", staging / "arriving"
        self._overwritten = staging / "overwritten"

    def commit(self, leaving: Sequence[str], arriving: Sequence[str]) -> None:
        """Moves `leaving` out and `arriving` in, in order. A failure undoes every move."""
        folder = self._folder
        # Whatever needs space or time comes first, so that only renames are left to go wrong.
        self._old.mkdir()
        self._overwritten.mkdir()
        for name in arriving:
            if name not in leaving and os.path.lexists(folder / name):
                shutil.copy2(folder / name, self._overwritten / name, follow_symlinks=False)
        moves = [(folder / n, self._old / n) for n in leaving if os.path.lexists(folder / n)]
        moves.append((self.new, self._arriving))
        moves += [(self._arriving / name, folder / name) for name in arriving]
        begun = []
        try:
            for source, destination in moves:
                # Noted first, because a signal that comes during a rename is raised as it returns.
                begun.append((source, destination))
                source.replace(destination)
        except BaseException:
            for source, destination in reversed(begun):
                self._take_back(source, destination)
            raise

    def settle(self) -> None:
        """Finishes or undoes a stopped swap, so that its staging folder can be deleted."""
        try:
            for entry in (self._arriving if self._arriving.exists() else self._old).glob("*"):
                # A folder can take the place only of an empty one.
                if entry.is_dir() or not os.path.lexists(self._folder / entry.name):
                    entry.replace(self._folder / entry.name)
            for replaced in self._old.glob("*"):
                if editable.is_editable(self._folder / replaced.name):
                    editable.move_users_files(replaced, self._folder / replaced.name)
            with suppress(FileNotFoundError):
                self._old.replace(self._staging / "discarded")
        except OSError as error:
            raise BuilderError(
                f"Cannot move {error.filename} to {error.filename2}: {error.strerror}.",
                f"What {self._folder} lacks is safe in {self._staging}. Mend that, and run again.",
            ) from error

    def _take_back(self, source: Path, destination: Path) -> None:
        if os.path.lexists(source):
            return
        if os.path.lexists(earlier := self._overwritten / source.name):
            earlier.replace(destination)
        else:
            destination.replace(source)


@contextmanager
def locked_output_folder(folder: Path) -> Iterator[None]:
    """Creates and locks `folder`, and recovers interrupted swaps in it.

    A folder that it created is removed afterwards if it is still empty.
    """
    import fcntl  # Windows has none, and loads this module for --dry_run.

    with ExitStack() as stack:
        make_folders(folder, stack)
        # Locking the folder itself leaves no file in it. Not every file system can.
        with suppress(OSError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        settle_stopped_swaps(folder)
        yield


@contextmanager
def staged_swap(folder: Path) -> Iterator[Swap]:
    """Yields a new swap for `folder`, and settles it however the block ends."""
    staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=folder))
    swap, lock = Swap(staging), FileLock(staging / _LOCK)
    try:
        lock.acquire()
        (staging / _MARK).touch()
        swap.new.mkdir()
        yield swap
    finally:
        _settle_and_delete(staging, lock)


def settle_stopped_swaps(folder: Path) -> None:
    """Finishes or undoes the swaps of killed runs, but not running ones or another user's."""
    for mark in folder.glob(f"{STAGING_PREFIX}*/{_MARK}"):
        with suppress(Timeout, FileNotFoundError, PermissionError):
            lock = FileLock(mark.with_name(_LOCK))
            lock.acquire(blocking=False)
            _settle_and_delete(mark.parent, lock)


def _settle_and_delete(staging: Path, lock: BaseFileLock) -> None:
    try:
        Swap(staging).settle()
    finally:
        lock.release()
    for parent, _, _ in os.walk(staging):
        with suppress(OSError):  # A user's folder may be read-only.
            Path(parent).chmod(0o700)
    shutil.rmtree(staging, ignore_errors=True)
