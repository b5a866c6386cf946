"""Shared locks on files: any number of builds hold one, and pruning needs it alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def claimed(path: Path) -> Iterator[BinaryIO]:
    """Gives the file, open for reading and appending. The system drops the claim with us."""
    import fcntl

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_SH)
        file.seek(0)
        yield file


@contextmanager
def unclaimed(path: Path) -> Iterator[bool]:
    """Says whether nobody has a claim, and if so keeps new ones waiting. It creates nothing."""
    import fcntl

    if not path.exists():
        yield True
        return
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except OSError:
            is_free = False
        yield is_free
