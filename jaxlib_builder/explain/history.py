"""What each file held and how each action last ran, kept on disk from one build to the next.

Time is counted in logs read: the first log is at 1.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import zstandard

from jaxlib_builder.explain.execution_log import File, Spawn

HISTORY_FILE = "history-1.sqlite"

_SETUP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS logs (time INTEGER PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS files (path PRIMARY KEY, digest, changed, is_new) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS actions (key PRIMARY KEY, time, failed, arguments, variables);
"""


class LastRun(NamedTuple):
    time: int
    failed: bool
    arguments: list[bytes]
    variables: dict[bytes, bytes]


class History:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute
        self._pack = zstandard.ZstdCompressor(level=1).compress
        self._unpack = zstandard.ZstdDecompressor().decompress
        self.now: int = self._sql("INSERT INTO logs VALUES (NULL)").lastrowid or 1

    def note_file(self, file: File) -> tuple[int, bool]:
        """When the file last changed, and whether that was by appearing."""
        query = "SELECT digest, changed, is_new FROM files WHERE path = ?"
        row = self._sql(query, (file.path,)).fetchone()
        if row and row[0] == file.digest:
            return row[1], row[2]
        values = (file.path, file.digest, self.now, not row)
        self._sql("REPLACE INTO files VALUES (?, ?, ?, ?)", values)
        return self.now, not row

    def note_spawn(self, spawn: Spawn) -> LastRun | None:
        """How the same action ran the time before."""
        query = "SELECT time, failed, arguments, variables FROM actions WHERE key = ?"
        row = self._sql(query, (spawn.key,)).fetchone()
        arguments = self._pack(b"\0".join(spawn.arguments))
        variables = b"\0".join(map(b"=".join, spawn.variables.items()))
        values = (spawn.key, self.now, spawn.failed, arguments, variables)
        self._sql("REPLACE INTO actions VALUES (?, ?, ?, ?, ?)", values)
        if row is None:
            return None
        old_variables = dict(each.partition(b"=")[::2] for each in row[3].split(b"\0") if each)
        return LastRun(row[0], row[1], self._unpack(row[2]).split(b"\0"), old_variables)


@contextmanager
def opened_history(folder: Path) -> Iterator[History]:
    """A damaged history is dropped: the next build starts another."""
    path = folder / HISTORY_FILE
    path.touch(0o600)
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_SETUP)
            yield History(database)
    except sqlite3.DatabaseError:
        path.unlink()
        raise
