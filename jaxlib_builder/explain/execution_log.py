"""Streams Bazel's execution log, in any of its three forms, as files, sets of files and spawns.

An entry refers only to earlier ones. Bazel logs no action that was up to date.
"""

import hashlib
import io
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import zstandard

from jaxlib_builder.explain.spawn_proto import message_class

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_LARGEST_MESSAGE = 2**28
_Entry, _File, _SpawnExec = map(message_class, ("ExecLogEntry", "File", "SpawnExec"))


class File(NamedTuple):
    id: int
    path: bytes
    digest: bytes


class FileSet(NamedTuple):
    id: int
    members: Sequence[int]


class Spawn(NamedTuple):
    """One run of a program, or a cache's answer in place of it. `key` is its first output."""

    key: bytes
    mnemonic: str
    target: str
    arguments: Sequence[bytes]
    variables: dict[bytes, bytes]
    inputs: Sequence[int]
    outputs: Sequence[int]
    cache_hit: bool
    failed: bool
    seconds: float

    @property
    def source(self) -> str | None:
        """What it compiles, if it is a compiler run."""
        if not self.mnemonic.endswith("Compile") or b"-c" not in self.arguments[:-1]:
            return None
        return self.arguments[self.arguments.index(b"-c") + 1].decode(errors="replace")


Entry = File | FileSet | Spawn


def read_log(path: Path, form: str) -> Iterator[Entry]:
    """A log that a killed server left unfinished is read as far as it goes."""
    with path.open("rb") as file:
        stream: IO[bytes] = file
        if file.peek(4).startswith(_ZSTD_MAGIC):
            reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            stream = io.BufferedReader(reader, 2**18)
        yield from _FORMS[form](stream)


def _read_compact(stream: IO[bytes]) -> Iterator[Entry]:
    paths: dict[int, bytes] = {}
    for entry in map(_Entry.FromString, _messages(stream)):
        if entry.HasField("file"):
            file = entry.file
            paths[entry.id] = file.path
            yield File(entry.id, file.path, file.digest.hash)
        elif entry.HasField("input_set"):
            yield FileSet(entry.id, [*entry.input_set.input_ids, *entry.input_set.set_ids])
        elif entry.HasField("spawn"):
            spawn = entry.spawn
            names = [paths.get(output.id, output.missing_path) for output in spawn.outputs]
            yield _spawn(spawn, names, [spawn.input_set_id], [each.id for each in spawn.outputs])
        elif entry.HasField("directory"):
            paths[entry.id] = entry.directory.path
            digest = hashlib.sha256(b"".join(sorted(entry.directory.files))).digest()
            yield File(entry.id, entry.directory.path, digest)
        elif entry.HasField("runfiles_tree"):
            yield FileSet(entry.id, [entry.runfiles_tree.set_id])


def _read_binary(stream: IO[bytes]) -> Iterator[Entry]:
    return _with_shared_files(map(_SpawnExec.FromString, _messages(stream)))


def _read_json(stream: IO[bytes]) -> Iterator[Entry]:
    return _with_shared_files(map(_as_message, _objects(stream)))


_FORMS: dict[str, Callable[[IO[bytes]], Iterator[Entry]]] = {
    "compact": _read_compact,
    "binary": _read_binary,
    "json": _read_json,
}


def _with_shared_files(spawns: Iterator[Any]) -> Iterator[Entry]:
    """The older forms spell out every input of every spawn."""
    ids: dict[bytes, int] = {}
    for spawn in spawns:
        inputs, outputs = spawn.inputs[:], spawn.outputs[:]
        for encoded in itertools.filterfalse(ids.__contains__, inputs + outputs):
            file, ids[encoded] = _File.FromString(encoded), len(ids) + 1
            yield File(ids[encoded], file.path, file.digest.hash)
        numbered = (list(map(ids.__getitem__, files)) for files in (inputs, outputs))
        yield _spawn(spawn, spawn.listed_outputs, *numbered)


def _spawn(
    message: Any, output_paths: Sequence[bytes], inputs: Sequence[int], outputs: Sequence[int]
) -> Spawn:
    metrics = message.metrics
    times = (metrics.execution_wall_time, metrics.total_time, getattr(message, "walltime", None))
    seconds = (time.seconds + time.nanos / 1e9 for time in times if time is not None)
    return Spawn(
        key=min(output_paths, default=message.target),
        mnemonic=message.mnemonic.decode(errors="replace"),
        target=message.target.decode(errors="replace"),
        arguments=message.arguments[:],
        variables={v.name: v.value for v in (*message.platform.properties, *message.variables)},
        inputs=inputs,
        outputs=outputs,
        cache_hit=message.cache_hit,
        failed=bool(message.status),
        seconds=next(filter(None, seconds), 0.0),
    )


def _messages(stream: IO[bytes]) -> Iterator[bytes]:
    """Each follows its length, a varint."""
    size = shift = 0
    while byte := stream.read(1):
        size |= (byte[0] & 0x7F) << shift
        shift += 7
        if size > _LARGEST_MESSAGE:
            raise ValueError("an entry is too large")
        if byte[0] < 0x80:
            if len(message := stream.read(size)) < size:
                return
            yield message
            size = shift = 0


def _objects(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    # Indented objects, back to back: only the end of each is at the start of a line.
    lines: list[bytes] = []
    for line in stream:
        if line.startswith(b"}"):
            yield json.loads(b"".join(lines) + b"}")
            lines = [line[1:]]
        else:
            lines.append(line)


def _as_message(spawn: dict[str, Any]) -> Any:
    def files(key: str) -> Iterator[bytes]:
        for file in spawn.get(key, []):
            digest = {"hash": file.get("digest", {}).get("hash", "").encode()}
            yield _File(path=file["path"].encode(), digest=digest).SerializeToString()

    time = spawn.get("walltime") or spawn.get("metrics", {}).get("executionWallTime", "0s")
    return _SpawnExec(
        arguments=map(str.encode, spawn["commandArgs"]),
        variables=[
            {part: text.encode() for part, text in variable.items()}
            for variable in spawn.get("environmentVariables", [])
        ],
        inputs=files("inputs"),
        outputs=files("actualOutputs"),
        listed_outputs=map(str.encode, spawn.get("listedOutputs", [])),
        mnemonic=spawn["mnemonic"].encode(),
        target=spawn.get("targetLabel", "").encode(),
        cache_hit=spawn.get("cacheHit") or spawn.get("remoteCacheHit"),
        status=spawn.get("status", "").encode(),
        walltime={"nanos": int(float(time.rstrip("s")) * 1e9)},
    )
