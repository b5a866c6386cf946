"""Finds why each action in an execution log ran, by comparing it with its last run.

A change is followed through generated files, so a link is blamed on the edited source.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

import zstandard

from jaxlib_builder.explain.execution_log import Entry, File, FileSet, Spawn
from jaxlib_builder.explain.last_build import Cause
from jaxlib_builder.system.secrets import without_secrets

HISTORY_FILE = "history-1.sqlite"

_SETUP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS logs (time INTEGER PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS files (path PRIMARY KEY, digest, changed, is_new) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS actions (key PRIMARY KEY, time, failed, arguments, variables);
"""

_TOOLCHAIN = re.compile(
    rb"external/((?:hermetic_|local_config_|cuda_|rocm_|llvm\d|llvm_linux|python_)[^/]*"
    rb"|[^/]*(?:toolchain|sysroot)[^/]*)/"
)
_SECRET_NAME = re.compile(r"auth|credential|header|key|pass|secret|token", re.IGNORECASE)
_GENERATED = b"bazel-out/"
# These bound the memory that a set of files takes, and the length of a line.
_MOST_CAUSES = 12
_MOST_CHARACTERS = 160

# For each cause, the number of the log in which it last changed.
_Changes = dict[Cause, int]


class LastRun(NamedTuple):
    time: int
    failed: bool
    arguments: list[bytes]
    variables: dict[bytes, bytes]


class History:
    """What each file held and how each action last ran. Its times count logs, starting at 1."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute
        self._pack = zstandard.ZstdCompressor(level=1).compress
        self._unpack = zstandard.ZstdDecompressor().decompress
        self.now: int = self._sql("INSERT INTO logs VALUES (NULL)").lastrowid or 1

    def note_file(self, file: File) -> tuple[int, bool]:
        """Records a file. Returns when it last changed, and whether it was new then."""
        query = "SELECT digest, changed, is_new FROM files WHERE path = ?"
        row = self._sql(query, (file.path,)).fetchone()
        if row and row[0] == file.digest:
            return row[1], row[2]
        values = (file.path, file.digest, self.now, not row)
        self._sql("REPLACE INTO files VALUES (?, ?, ?, ?)", values)
        return self.now, not row

    def note_spawn(self, spawn: Spawn) -> LastRun | None:
        """Records a spawn, and returns how the same action ran the time before."""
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
    """Opens the history in `folder`. A damaged one is deleted, for the next build to replace."""
    path = folder / HISTORY_FILE
    path.touch(0o600)
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_SETUP)
            yield History(database)
    except sqlite3.DatabaseError:
        path.unlink()
        raise


def with_causes(entries: Iterable[Entry], history: History) -> Iterator[tuple[Spawn, list[Cause]]]:
    """Yields each spawn in a log with the reasons why it ran, and updates the history."""
    changed: dict[int, _Changes] = {}
    for entry in entries:
        if isinstance(entry, File):
            time, is_new = history.note_file(entry)
            if time > 1:
                changed[entry.id] = {_file_cause(entry.path, is_new): time}
        elif isinstance(entry, FileSet):
            if changes := _merged(entry.members, changed):
                changed[entry.id] = changes
        else:
            last = history.note_spawn(entry)
            causes = _spawn_causes(entry, last, changed) if last else [Cause("new")]
            for output in changed.keys() & entry.outputs:
                changed[output] = dict.fromkeys(causes, max(changed[output].values()))
            yield entry, causes


def _merged(ids: Sequence[int], changed: dict[int, _Changes]) -> _Changes:
    """Returns the latest changes among the files and sets that have these ids."""
    parts = list(filter(None, map(changed.get, ids)))
    if len(parts) == 1:
        return parts[0]
    merged: _Changes = {}
    for part in parts:
        for cause, time in part.items():
            if time > merged.get(cause, 0):
                merged[cause] = time
    if len(merged) > _MOST_CAUSES:
        latest = sorted(merged, key=lambda cause: (-merged[cause], cause.kind == "generated"))
        return {cause: merged[cause] for cause in latest[:_MOST_CAUSES]}
    return merged


def _file_cause(path: bytes, is_new: bool) -> Cause:
    if toolchain := _TOOLCHAIN.match(path):
        return Cause("toolchain", _text(toolchain[1]))
    if path.startswith(_GENERATED):
        return Cause("generated", _text(path))
    return Cause("new_file" if is_new else "file", _text(path))


def _spawn_causes(spawn: Spawn, last: LastRun, changed: dict[int, _Changes]) -> list[Cause]:
    inputs = _merged(spawn.inputs, changed)
    causes = [
        *_argument_causes(last.arguments, spawn.arguments),
        *_variable_causes(last.variables, spawn.variables),
        *(cause for cause, time in inputs.items() if time > last.time),
    ]
    # Bazel writes some files itself, from options and BUILD files. They are seldom the root cause.
    roots = [cause for cause in causes if cause.kind != "generated"]
    return list(dict.fromkeys(roots or causes)) or [Cause("failed" if last.failed else "lost")]


def _argument_causes(before: Sequence[bytes], after: Sequence[bytes]) -> Iterator[Cause]:
    if before == after:
        return
    removed, added = _difference(before, after)
    # A genrule's whole script is one argument.
    if len(removed) == len(added) == 1 and len(added[0]) > _MOST_CHARACTERS // 2:
        removed, added = _difference(removed[0].split(), added[0].split())
    was, now = (_text(b" ".join(words)) or None for words in (removed, added))
    yield Cause("option", "", was, now) if was or now else Cause("order")


def _difference(before: Sequence[bytes], after: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Returns the words that were removed, and those that were added."""
    old, new = set(before), set(after)
    return list(filterfalse(new.__contains__, before)), list(filterfalse(old.__contains__, after))


def _variable_causes(before: dict[bytes, bytes], after: dict[bytes, bytes]) -> Iterator[Cause]:
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        if _SECRET_NAME.search(_text(name)):
            yield Cause("environment", _text(name))
        else:
            was, now = (_text(each[name]) if name in each else None for each in (before, after))
            yield Cause("environment", _text(name), was, now)


def _text(raw: bytes) -> str:
    """Returns bytes from a log as text to show: shortened, and without secrets."""
    text = without_secrets(raw.decode(errors="replace"))
    if len(text) <= _MOST_CHARACTERS:
        return text
    return f"{text[: _MOST_CHARACTERS // 2]}...{text[-_MOST_CHARACTERS // 2 :]}"
