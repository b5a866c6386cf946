"""Finds why each action in an execution log ran, by comparing it with its last run.

A change is followed through generated files, so a link is blamed on the edited source.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse

from jaxlib_builder.explain.execution_log import Entry, File, FileSet, Spawn
from jaxlib_builder.explain.history import History, LastRun
from jaxlib_builder.explain.last_build import Cause
from jaxlib_builder.settings.shown import without_secrets

_TOOLCHAIN = re.compile(
    rb"external/((?:hermetic_|local_config_|cuda_|rocm_|llvm\d|llvm_linux|python_)[^/]*"
    rb"|[^/]*(?:toolchain|sysroot)[^/]*)/"
)
_SECRET_NAME = re.compile(r"auth|credential|header|key|pass|secret|token", re.IGNORECASE)
_GENERATED = b"bazel-out/"
# These bound the memory that a set of files takes, and the length of a line.
_MOST_CAUSES = 12
_MOST_CHARACTERS = 160

# The time of each cause's latest change.
_Changes = dict[Cause, int]


def with_causes(entries: Iterable[Entry], history: History) -> Iterator[tuple[Spawn, list[Cause]]]:
    changed: dict[int, _Changes] = {}
    for entry in entries:
        if isinstance(entry, File):
            time, is_new = history.note_file(entry)
            if time > 1:
                changed[entry.id] = {_of_file(entry.path, is_new): time}
        elif isinstance(entry, FileSet):
            if changes := _merged(entry.members, changed):
                changed[entry.id] = changes
        else:
            last = history.note_spawn(entry)
            causes = _of_spawn(entry, last, changed) if last else [Cause("new")]
            for output in changed.keys() & entry.outputs:
                changed[output] = dict.fromkeys(causes, max(changed[output].values()))
            yield entry, causes


def _merged(ids: Sequence[int], changed: dict[int, _Changes]) -> _Changes:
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


def _of_file(path: bytes, is_new: bool) -> Cause:
    if toolchain := _TOOLCHAIN.match(path):
        return Cause("toolchain", _text(toolchain[1]))
    if path.startswith(_GENERATED):
        return Cause("generated", _text(path))
    return Cause("new_file" if is_new else "file", _text(path))


def _of_spawn(spawn: Spawn, last: LastRun, changed: dict[int, _Changes]) -> list[Cause]:
    inputs = _merged(spawn.inputs, changed)
    causes = [
        *_of_arguments(last.arguments, spawn.arguments),
        *_of_variables(last.variables, spawn.variables),
        *(cause for cause, time in inputs.items() if time > last.time),
    ]
    # Bazel writes some files itself, from options and BUILD files. They are seldom the root cause.
    roots = [cause for cause in causes if cause.kind != "generated"]
    return list(dict.fromkeys(roots or causes)) or [Cause("failed" if last.failed else "lost")]


def _of_arguments(before: Sequence[bytes], after: Sequence[bytes]) -> Iterator[Cause]:
    if before == after:
        return
    removed, added = _difference(before, after)
    # A genrule's whole script is one argument.
    if len(removed) == len(added) == 1 and len(added[0]) > _MOST_CHARACTERS // 2:
        removed, added = _difference(removed[0].split(), added[0].split())
    was, now = (_text(b" ".join(words)) or None for words in (removed, added))
    yield Cause("option", "", was, now) if was or now else Cause("order")


def _difference(before: Sequence[bytes], after: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
    """The words that only one side has."""
    old, new = set(before), set(after)
    return list(filterfalse(new.__contains__, before)), list(filterfalse(old.__contains__, after))


def _of_variables(before: dict[bytes, bytes], after: dict[bytes, bytes]) -> Iterator[Cause]:
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        if _SECRET_NAME.search(_text(name)):
            yield Cause("environment", _text(name))
        else:
            was, now = (_text(each[name]) if name in each else None for each in (before, after))
            yield Cause("environment", _text(name), was, now)


def _text(raw: bytes) -> str:
    text = without_secrets(raw.decode(errors="replace"))
    if len(text) <= _MOST_CHARACTERS:
        return text
    return f"{text[: _MOST_CHARACTERS // 2]}...{text[-_MOST_CHARACTERS // 2 :]}"
