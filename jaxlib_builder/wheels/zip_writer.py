"""Writes zip files from chunks that are compressed in parallel, which zipfile cannot do."""

import os
import stat
import struct
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

from zlib_ng import zlib_ng

from jaxlib_builder.errors import RefusedError

ZipTime = tuple[int, int, int, int, int, int]

_LOCAL = struct.Struct("<4s5H3I2H")
_CENTRAL = struct.Struct("<4s6H3I5H2I")
_END = struct.Struct("<4s4H2IH")
_END_64 = struct.Struct("<4sQ2H2I4Q")
_LOCATOR_64 = struct.Struct("<4sIQI")
_SEE_ZIP64, _MAX_COUNT = 0xFFFFFFFF, 0xFFFF
# Some readers take the 32-bit fields as signed. This also leaves room for data that deflate grows.
_ZIP64_FROM = 1 << 31
_MADE_ON_UNIX, _UTF8_NAME = 3 << 8, 1 << 11
_YEAR_1980, _END_OF_2107 = 315532800, 4354819198

Compression = Literal["fast", "default", "best"]

WINDOW_BYTES = 32 << 10

# On native code, level 6 takes half as long again as level 5 to save a third of one percent.
_LEVEL = 5


@dataclass(slots=True)
class ZipEntry:
    """A member being written. Set `crc` before `ZipWriter.end`, which sets `packed_size`."""

    name: str
    size: int
    time: ZipTime
    mode: int = stat.S_IFREG | 0o644
    method: int = zipfile.ZIP_DEFLATED
    crc: int = 0
    packed_size: int = 0
    offset: int = 0


def source_date() -> ZipTime:
    """Returns the time for members: SOURCE_DATE_EPOCH, kept within a zip's range, or else 1980."""
    text = os.environ.get("SOURCE_DATE_EPOCH", "").strip() or "0"
    try:
        return time.gmtime(min(max(int(text), _YEAR_1980), _END_OF_2107))[:6]
    except ValueError as error:
        raise RefusedError(
            f"SOURCE_DATE_EPOCH is {text!r}, which is not a whole number.",
            "Set it to seconds since 1970, as `git log -1 --format=%ct` prints, or unset it.",
        ) from error


class ZipWriter:
    """Writes a zip. For each entry, call `begin`, write its data and call `end`. Then `finish`."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._directory = bytearray()
        self._count = 0

    def begin(self, entry: ZipEntry) -> None:
        entry.offset = self.file.tell()
        self._header = _local_header(entry)
        self.file.write(self._header)

    def end(self, entry: ZipEntry) -> None:
        end = self.file.tell()
        entry.packed_size = end - entry.offset - len(self._header)
        if (header := _local_header(entry)) != self._header:
            self.file.seek(entry.offset)
            self.file.write(header)
            self.file.seek(end)
        self._directory += _central_header(entry)
        self._count += 1

    def finish(self) -> None:
        start, size, count = self.file.tell(), len(self._directory), self._count
        self.file.write(self._directory)
        if count >= _MAX_COUNT or start + size >= _ZIP64_FROM:
            fields = (_END_64.size - 12, _MADE_ON_UNIX | 45, 45, 0, 0, count, count, size, start)
            self.file.write(_END_64.pack(b"PK\6\6", *fields))
            self.file.write(_LOCATOR_64.pack(b"PK\6\7", 0, start + size, 1))
        count, size, start = min(count, _MAX_COUNT), min(size, _SEE_ZIP64), min(start, _SEE_ZIP64)
        self.file.write(_END.pack(b"PK\5\6", 0, 0, count, count, size, start, 0))


def _local_header(entry: ZipEntry) -> bytes:
    name, extra = entry.name.encode(), _zip64_extra(_wide_sizes(entry))
    return _LOCAL.pack(b"PK\3\4", *_shared_fields(entry), len(name), len(extra)) + name + extra


def _central_header(entry: ZipEntry) -> bytes:
    is_far = entry.offset >= _ZIP64_FROM
    name, extra = entry.name.encode(), _zip64_extra(_wide_sizes(entry) + [entry.offset] * is_far)
    shared = _shared_fields(entry)
    place = (0, 0, 0, entry.mode << 16, _SEE_ZIP64 if is_far else entry.offset)
    fields = (_MADE_ON_UNIX | shared[0], *shared, len(name), len(extra), *place)
    return _CENTRAL.pack(b"PK\1\2", *fields) + name + extra


def _shared_fields(entry: ZipEntry) -> tuple[int, ...]:
    year, month, day, hour, minute, second = entry.time
    return (
        45 if max(entry.size, entry.offset) >= _ZIP64_FROM else 20,
        0 if entry.name.isascii() else _UTF8_NAME,
        entry.method,
        hour << 11 | minute << 5 | second // 2,
        (year - 1980) << 9 | month << 5 | day,
        entry.crc,
        *((_SEE_ZIP64, _SEE_ZIP64) if _wide_sizes(entry) else (entry.packed_size, entry.size)),
    )


def _wide_sizes(entry: ZipEntry) -> list[int]:
    return [entry.size, entry.packed_size] if entry.size >= _ZIP64_FROM else []


def _zip64_extra(values: list[int]) -> bytes:
    return struct.pack(f"<HH{len(values)}Q", 1, 8 * len(values), *values) if values else b""


def deflate_chunk(chunk: bytes, before: bytes, is_last: bool) -> bytes:
    """Compresses one chunk of a member, such that the chunks join into one deflate stream.

    `before` is the data that precedes the chunk, so that matches can reach into it.
    """
    deflater = zlib_ng.compressobj(_LEVEL, wbits=-zlib_ng.MAX_WBITS, zdict=before)
    ending = zlib_ng.Z_FINISH if is_last else zlib_ng.Z_SYNC_FLUSH
    return deflater.compress(chunk) + deflater.flush(ending)


class Deflater(NamedTuple):
    """A function like `deflate_chunk`, and the size of the chunks to give it."""

    compress: Callable[[bytes, bytes, bool], bytes]
    chunk_bytes: int = 1 << 20


ZLIB_NG = Deflater(deflate_chunk)
