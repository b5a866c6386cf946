"""Streams Bazel's execution log as files, sets of files and spawns (runs of a program).

An entry refers only to earlier ones. Bazel logs no action that was up to date. It writes one log
for a build, so each of the three forms that a user can ask for must be readable here.
"""

import hashlib
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import zstandard
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from google.protobuf.proto import parse_length_prefixed

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

# The fields of Bazel's spawn.proto that we read. Text stays bytes: paths need not be UTF-8.
# Each field is "name number type", and a type that ends in * repeats.
_MESSAGES = {
    "Digest": "hash 1 bytes",
    "File": "path 1 bytes, digest 2 Digest",
    "Directory": "path 1 bytes, files 2 bytes*",
    "Variable": "name 1 bytes, value 2 bytes",
    "Platform": "properties 1 Variable*",
    "Duration": "seconds 1 int64, nanos 2 int64",
    "Metrics": "total_time 1 Duration, execution_wall_time 8 Duration",
    "InputSet": "set_ids 4 int64*, input_ids 5 int64*",
    "RunfilesTree": "set_id 2 int64",
    "Output": "missing_path 4 bytes, id 5 int64",
    "Spawn": (
        "arguments 1 bytes*, variables 2 Variable*, platform 3 Platform, input_set_id 4 int64, "
        "outputs 6 Output*, target 7 bytes, mnemonic 8 bytes, status 10 bytes, "
        "cache_hit 12 bool, metrics 18 Metrics"
    ),
    "ExecLogEntry": (
        "id 1 int64, file 3 File, directory 4 Directory, input_set 6 InputSet, spawn 7 Spawn, "
        "runfiles_tree 10 RunfilesTree"
    ),
    # The older form. Its inputs are Files, parsed only the first time that each is seen.
    "SpawnExec": (
        "arguments 1 bytes*, variables 2 Variable*, platform 3 Platform, inputs 4 bytes*, "
        "listed_outputs 5 bytes*, mnemonic 10 bytes, outputs 11 bytes*, cache_hit 13 bool, "
        "status 14 bytes, walltime 17 Duration, target 18 bytes, metrics 20 Metrics"
    ),
}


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
        """The file that it compiles, or None if it is no compiler run."""
        if not self.mnemonic.endswith("Compile") or b"-c" not in self.arguments[:-1]:
            return None
        return self.arguments[self.arguments.index(b"-c") + 1].decode(errors="replace")


Entry = File | FileSet | Spawn


def read_log(path: Path, form: str) -> Iterator[Entry]:
    """Yields a log's entries. One that a killed server left unfinished is read up to the cut."""
    with path.open("rb") as file:
        stream: IO[bytes] = file
        if file.peek(4).startswith(_ZSTD_MAGIC):
            reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            stream = io.BufferedReader(reader, 2**18)
        if form == "compact":
            yield from _read_compact(stream)
        elif form == "binary":
            yield from _with_shared_files(_messages("SpawnExec", stream))
        else:
            yield from _with_shared_files(map(_as_message, _json_objects(stream)))


def _read_compact(stream: IO[bytes]) -> Iterator[Entry]:
    paths: dict[int, bytes] = {}
    for entry in _messages("ExecLogEntry", stream):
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


def _with_shared_files(spawns: Iterator[Any]) -> Iterator[Entry]:
    """Yields the spawns of a binary or JSON log, and each file once: these forms repeat them."""
    ids: dict[bytes, int] = {}
    for spawn in spawns:
        inputs, outputs = spawn.inputs[:], spawn.outputs[:]
        for encoded in itertools.filterfalse(ids.__contains__, inputs + outputs):
            file, ids[encoded] = message_class("File").FromString(encoded), len(ids) + 1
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


def _messages(name: str, stream: Any) -> Iterator[Any]:
    kind = message_class(name)
    try:
        while (message := parse_length_prefixed(kind, stream)) is not None:
            yield message
    except (DecodeError, ValueError):
        if stream.read(1):  # Only the last message may be cut short.
            raise


def _json_objects(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    # Indented objects, back to back: only the end of each is at the start of a line.
    lines: list[bytes] = []
    for line in stream:
        if line.startswith(b"}"):
            yield json.loads(b"".join(lines) + b"}")
            lines = [line[1:]]
        else:
            lines.append(line)


def _as_message(spawn: dict[str, Any]) -> Any:
    """Converts a spawn of a JSON log to the message that a binary log would hold."""

    def files(key: str) -> Iterator[bytes]:
        for file in spawn.get(key, []):
            digest = {"hash": file.get("digest", {}).get("hash", "").encode()}
            yield message_class("File")(
                path=file["path"].encode(), digest=digest
            ).SerializeToString()

    time = spawn.get("walltime") or spawn.get("metrics", {}).get("executionWallTime", "0s")
    return message_class("SpawnExec")(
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


@cache
def _pool() -> Any:
    kinds: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="spawn.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if kind.rstrip("*") in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, "." + kind.rstrip("*")
            else:
                field.type = kinds.Type.Value("TYPE_" + kind.rstrip("*").upper())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


@cache
def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))
