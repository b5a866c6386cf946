"""Reads a wheel that may be damaged or hostile, in bounded memory and without unpacking it."""

import bisect
import io
import itertools
import os
import stat
import struct
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

from zlib_ng import zlib_ng

MAX_MEMBERS = 100_000
MAX_UNPACKED_BYTES = 32 << 30
MAX_DIRECTORY_BYTES = 16 << 20
MAX_DEPTH = 100  # Folders above a file. Python's own tools fail at about 1,000.
_MAX_WHOLE_BYTES = 32 << 20
_DIRECTORY_ROW_BYTES = 46

# signature, flags, CRC, packed size, size, name length, extra length
_LOCAL_HEADER = struct.Struct("<4s2xH6xIIIHH")
_ENCRYPTED, _SIZES_FOLLOW_DATA, _UTF8 = 1, 1 << 3, 1 << 11
_SEE_ZIP64 = 0xFFFFFFFF

_INPUT_BYTES = 64 << 10
_BLOCK_BYTES = 256 << 10
_MAX_SCALE = 3
_MAX_CHECKPOINTS = 512  # Each holds 40 KiB.
_RECENT_BLOCKS = 8
_WORTH_TWO_THREADS = 32 << 20
_BLOCKS_IN_A_BATCH, _BATCHES_AHEAD = 2, 3


class DamagedArchiveError(Exception):
    """A fault in a zip. Its text, such as "is encrypted", follows the faulty file's name."""


class LimitError(DamagedArchiveError):
    pass


def bytes_in_memory(text: str) -> int:
    """Returns the most that Python can need for a text: one wide character widens them all."""
    return len(text) * (1 if text.isascii() else 4)


def refuse_long_names(names: Iterable[str]) -> None:
    """Raises LimitError if a zip directory of these names would be too large."""
    _limit_directory(sum(_DIRECTORY_ROW_BYTES + bytes_in_memory(name) for name in names))


def _limit_directory(size: int) -> None:
    if size > MAX_DIRECTORY_BYTES:
        raise LimitError(f"has a zip directory past the limit of {MAX_DIRECTORY_BYTES >> 20} MiB")


class Archive:
    """An open zip file that is within the limits. Several threads can read its members at once."""

    def __init__(self, path: Path) -> None:
        if not stat.S_ISREG(path.stat().st_mode):
            raise DamagedArchiveError("is not a regular file")
        self._file = _LimitedFile(path)
        try:
            self.infos, self._end_of_data = _read_directory(self._file)
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def open(self, info: zipfile.ZipInfo) -> "Member":
        if info.flag_bits & _ENCRYPTED:
            raise DamagedArchiveError("is encrypted")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DamagedArchiveError("is neither stored nor deflated, as installers require")
        start = self._start_of_data(info)
        if start + info.compress_size > self._end_of_data:
            raise DamagedArchiveError("runs past the end of the archive's data")
        return Member(self._file, start, info)

    def read(self, info: zipfile.ZipInfo) -> bytes:
        if info.file_size > _MAX_WHOLE_BYTES:
            raise LimitError(f"is larger than the limit of {_MAX_WHOLE_BYTES >> 20} MiB")
        return b"".join(self.open(info).blocks())

    def _start_of_data(self, info: zipfile.ZipInfo) -> int:
        """Finds a member's data, and checks its local header, which streaming installers trust."""
        offset = info.header_offset
        if not 0 <= offset <= self._end_of_data - _LOCAL_HEADER.size:
            raise DamagedArchiveError("lies outside the archive")
        header = _LOCAL_HEADER.unpack(self._file.read_at(offset, _LOCAL_HEADER.size))
        signature, flags, crc, packed_size, size, name_length, extra_length = header
        name = self._file.read_at(offset + _LOCAL_HEADER.size, name_length)
        agrees = flags & _SIZES_FOLLOW_DATA or (
            crc == info.CRC
            and packed_size in (info.compress_size, _SEE_ZIP64)
            and size in (info.file_size, _SEE_ZIP64)
        )
        decoded = name.decode("utf-8" if flags & _UTF8 or name.isascii() else "cp437", "replace")
        if signature != b"PK\3\4" or decoded != info.orig_filename or not agrees:
            raise DamagedArchiveError("has a header that contradicts the zip directory")
        return int(offset + _LOCAL_HEADER.size + name_length + extra_length)


class _LimitedFile(io.FileIO):
    """A file that refuses a huge zip directory before zipfile can parse it."""

    def read_at(self, offset: int, size: int) -> bytes:
        return os.pread(self.fileno(), size, offset)

    def read(self, size: int | None = -1, /) -> bytes:
        _limit_directory(size or 0)
        data = super().read(size)
        if (count := data.count(b"PK\1\2")) > MAX_MEMBERS:
            raise LimitError(f"has {count:,} members, and the limit is {MAX_MEMBERS:,}")
        return data


def _read_directory(file: _LimitedFile) -> tuple[list[zipfile.ZipInfo], int]:
    try:
        with zipfile.ZipFile(file) as archive:
            infos, end_of_data = archive.infolist(), archive.start_dir
    except (zipfile.BadZipFile, NotImplementedError, OverflowError, ValueError) as error:
        if file.read_at(0, 4) == b"PK\3\4":
            raise DamagedArchiveError(f"is a truncated or damaged zip archive ({error})") from error
        raise DamagedArchiveError("is not a zip archive") from error
    refuse_long_names(info.orig_filename for info in infos)
    if any(info.orig_filename.count("/") > MAX_DEPTH for info in infos):
        raise LimitError(f"has folders nested past the limit of {MAX_DEPTH}")
    if (total := sum(info.file_size for info in infos)) > MAX_UNPACKED_BYTES:
        raise LimitError(
            f"unpacks to {total / 2**30:,.1f} GiB, and the limit is {MAX_UNPACKED_BYTES >> 30} GiB"
        )
    if sum(info.compress_size for info in infos) > end_of_data:
        raise DamagedArchiveError("has members that overlap or are cut short")
    return infos, end_of_data


class _Checkpoint(NamedTuple):
    position: int
    packed_position: int
    inflater: Any  # zlib-ng's stubs leave out its `copy`.


_START = _Checkpoint(0, 0, None)


def _from_another_thread(blocks: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """Inflates ahead of the caller, which can then hash on another core."""

    def next_batch() -> list[tuple[int, bytes]]:
        return list(itertools.islice(blocks, _BLOCKS_IN_A_BATCH))

    # Once glibc has freed so large a block, it stops handing ours back to the kernel each time.
    bytes(8 << 20)
    with ThreadPoolExecutor(1) as pool:
        ahead = deque(pool.submit(next_batch) for _ in range(_BATCHES_AHEAD))
        while batch := ahead.popleft().result():
            ahead.append(pool.submit(next_batch))
            yield from batch


class Member:
    """One file of an archive, which can be read in order or at random."""

    def __init__(self, file: _LimitedFile, start: int, info: zipfile.ZipInfo) -> None:
        # The cursor refers to the data alone. A cycle through the member would keep its inflater
        # alive until the next garbage collection, thousands of members later.
        self._data, self._info = _PackedData(file, start, info), info
        self._recent: deque[tuple[int, bytes]] = deque(maxlen=_RECENT_BLOCKS)
        self._cursor: Iterator[tuple[int, bytes]] = iter(())
        self._cursor_position = -1
        self._position = 0

    def blocks(self) -> Iterator[bytes]:
        """Yields all of the content, then raises if the size or the CRC is wrong."""
        size = crc = 0
        blocks = self._data.blocks_from(0)
        if self._info.file_size >= _WORTH_TWO_THREADS:
            blocks = _from_another_thread(blocks)
        for start, block in blocks:
            self._recent.append((start, block))  # So that a small member is inflated only once.
            size, crc = size + len(block), zlib_ng.crc32(block, crc)
            yield block
        if size != self._info.file_size:
            raise DamagedArchiveError("is shorter than the zip directory says")
        if crc != self._info.CRC:
            raise DamagedArchiveError("fails its CRC check")

    def packed_blocks(self) -> Iterator[bytes]:
        """Yields the data as the archive holds it, still compressed."""
        starts = range(0, self._info.compress_size, _BLOCK_BYTES)
        return (self._data.packed(start, _BLOCK_BYTES) for start in starts)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._info.file_size)[whence]
        return self._position

    def read(self, size: int, /) -> bytes:
        end = min(self._position + size, self._info.file_size)
        content = bytearray()
        while self._position < end:
            start, block = self._block_at(self._position)
            content += memoryview(block)[self._position - start : end - start]
            self._position = min(end, start + len(block))
        return bytes(content)

    def _block_at(self, position: int) -> tuple[int, bytes]:
        for start, block in self._recent:
            if start <= position < start + len(block):
                return start, block
        data = self._data
        nearest = position if data.is_stored else data.checkpoint_before(position).position
        if not nearest <= self._cursor_position <= position:
            self._cursor = data.blocks_from(position)
        for start, block in self._cursor:
            self._cursor_position = start + len(block)
            if position < self._cursor_position:
                self._recent.append((start, block))
                return start, block
        raise DamagedArchiveError("is shorter than the zip directory says")


class _PackedData:
    """A member's data as the archive holds it, which can be inflated from any position.

    Deflate can only be read forwards, and an ELF file says at its end where its parts are. So the
    inflater's state is saved now and then, and a seek resumes from the nearest saved state.
    """

    def __init__(self, file: _LimitedFile, start: int, info: zipfile.ZipInfo) -> None:
        self._file, self._start, self._info = file, start, info
        self.is_stored = info.compress_type == zipfile.ZIP_STORED or not info.compress_size
        if self.is_stored and info.file_size != info.compress_size:
            raise DamagedArchiveError("is stored, yet has two different sizes")
        self._checkpoints = [_START]

    def checkpoint_before(self, position: int) -> _Checkpoint:
        after = bisect.bisect(self._checkpoints, position, key=lambda each: each.position)
        return self._checkpoints[after - 1]

    def blocks_from(self, position: int) -> Iterator[tuple[int, bytes]]:
        """Yields blocks with their positions, starting at `position` or a little before it."""
        if self.is_stored:
            starts = range(position, self._info.file_size, _BLOCK_BYTES)
            return ((start, self.packed(start, _BLOCK_BYTES)) for start in starts)
        return self._inflate(self.checkpoint_before(position) if position else _START)

    def _inflate(self, checkpoint: _Checkpoint) -> Iterator[tuple[int, bytes]]:
        position, packed_position = checkpoint.position, checkpoint.packed_position
        saved = checkpoint.inflater
        inflater: Any = saved.copy() if saved else zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)
        # Inflating costs by the packed byte, so that is what spaces the checkpoints.
        stride = self._info.compress_size // _MAX_CHECKPOINTS
        # Longer steps inflate a tenth faster, and suit a member whose checkpoints are far apart.
        scale = min(1 + stride // _INPUT_BYTES, _MAX_SCALE)
        while not inflater.eof:
            if not (packed := inflater.unconsumed_tail):
                if packed_position > self._checkpoints[-1].packed_position + stride:
                    here = _Checkpoint(position, packed_position, inflater.copy())
                    self._checkpoints.append(here)
                packed = self.packed(packed_position, scale * _INPUT_BYTES)
                packed_position += len(packed)
            try:
                block = inflater.decompress(packed, scale * _BLOCK_BYTES)
            except zlib_ng.error as error:  # type: ignore[misc]
                raise DamagedArchiveError(f"cannot be inflated ({error})") from error
            if not (packed or block or inflater.eof):
                raise DamagedArchiveError("is cut short")
            if position + len(block) > self._info.file_size:
                raise DamagedArchiveError("is longer than the zip directory says")
            yield position, block
            position += len(block)

    def packed(self, offset: int, size: int) -> bytes:
        size = min(size, self._info.compress_size - offset)
        return self._file.read_at(self._start + offset, size)
