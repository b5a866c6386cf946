"""Reads which sources were compiled from Bazel's execution log.

Bazel writes at most one such log. The compact form is the one that we ask for; the others are
read when the user has asked for them. Field numbers are those of Bazel's spawn.proto.
"""

import io
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

_COMPILERS = ("CppCompile", "CudaCompile")


class Spawn(NamedTuple):
    mnemonic: str
    arguments: Sequence[str]
    cache_hit: bool


def compiled_sources(path: Path, form: str) -> list[str]:
    """One entry for each compiler run that no cache answered."""
    with path.open("rb") as file:
        return sorted(
            spawn.arguments[spawn.arguments.index("-c") + 1]
            for spawn in FORMS[form](file)
            if spawn.mnemonic in _COMPILERS and not spawn.cache_hit and "-c" in spawn.arguments
        )


def _read_compact(file: IO[bytes]) -> Iterator[Spawn]:
    import zstandard

    stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    for entry in _messages(io.BufferedReader(stream)):
        for spawn in _fields(entry)[7]:
            yield _spawn(spawn, mnemonic=8, cache_hit=12)


def _read_binary(file: IO[bytes]) -> Iterator[Spawn]:
    return (_spawn(spawn, mnemonic=10, cache_hit=13) for spawn in _messages(file))


def _read_json(file: IO[bytes]) -> Iterator[Spawn]:
    # Indented objects, back to back: only the end of each is at the start of a line.
    lines: list[bytes] = []
    for line in file:
        if not line.startswith(b"}"):
            lines.append(line)
            continue
        spawn = json.loads(b"".join(lines) + b"}")
        yield Spawn(spawn["mnemonic"], spawn["commandArgs"], spawn["cacheHit"])
        lines = [line[1:]]


FORMS: dict[str, Callable[[IO[bytes]], Iterator[Spawn]]] = {
    "compact": _read_compact,
    "binary": _read_binary,
    "json": _read_json,
}


def _spawn(message: bytes, *, mnemonic: int, cache_hit: int) -> Spawn:
    fields = _fields(message)
    arguments = [argument.decode(errors="replace") for argument in fields[1]]
    return Spawn(b"".join(fields[mnemonic]).decode(), arguments, any(fields[cache_hit]))


def _messages(stream: IO[bytes]) -> Iterator[bytes]:
    while (size := _varint(stream)) is not None:
        yield stream.read(size)


def _fields(message: bytes) -> defaultdict[int, list[Any]]:
    """Splits a protobuf message into its values by field number."""
    stream = io.BytesIO(message)
    fields = defaultdict(list)
    while (key := _varint(stream)) is not None:
        number, wire_type = divmod(key, 8)
        value: int | bytes | None
        if wire_type == 0:
            value = _varint(stream)
        else:
            value = stream.read(_varint(stream) or 0 if wire_type == 2 else {1: 8, 5: 4}[wire_type])
        fields[number].append(value)
    return fields


def _varint(stream: IO[bytes]) -> int | None:
    value = shift = 0
    while byte := stream.read(1):
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
        shift += 7
    return None
