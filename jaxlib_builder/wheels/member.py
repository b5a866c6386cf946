"""Reads one member of a zip archive, in order or at random, in bounded memory and with no disk.

Deflate can only be read forwards, and an ELF file says at its end where its parts are. So the
inflater's state is saved now and then, and a seek resumes from the nearest saved state.
"""

import bisect
import os
import zipfile
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from zlib_ng import zlib_ng

_INPUT_BYTES = 64 << 10
_BLOCK_BYTES = 256 << 10
_MAX_CHECKPOINTS = 512  # Each holds 40 KiB.
_RECENT_BLOCKS = 8


class DamagedArchiveError(Exception):
    """Its text completes a sentence about the archive or the member."""


class _Checkpoint(NamedTuple):
    position: int
    packed_position: int
    inflater: Any  # zlib-ng's stubs leave out its `copy`.


class Member:
    def __init__(self, descriptor: int, start: int, info: zipfile.ZipInfo) -> None:
        self._descriptor, self._start, self._info = descriptor, start, info
        self._is_stored = info.compress_type == zipfile.ZIP_STORED or not info.compress_size
        if self._is_stored and info.file_size != info.compress_size:
            raise DamagedArchiveError("is stored, yet has two different sizes")
        self._checkpoints = [_Checkpoint(0, 0, zlib_ng.decompressobj(-zlib_ng.MAX_WBITS))]
        self._recent: deque[tuple[int, bytes]] = deque(maxlen=_RECENT_BLOCKS)
        self._cursor: Iterator[tuple[int, bytes]] = iter(())
        self._cursor_position = -1
        self._position = 0

    def blocks(self) -> Iterator[bytes]:
        """All of the content. It ends by raising if the size or the CRC is wrong."""
        size = crc = 0
        for _, block in self._blocks_from(0):
            size, crc = size + len(block), zlib_ng.crc32(block, crc)
            yield block
        if size != self._info.file_size:
            raise DamagedArchiveError("is shorter than the zip directory says")
        if crc != self._info.CRC:
            raise DamagedArchiveError("fails its CRC check")

    def packed_blocks(self) -> Iterator[bytes]:
        """The data as the archive holds it."""
        starts = range(0, self._info.compress_size, _BLOCK_BYTES)
        return (self._packed(start, _BLOCK_BYTES) for start in starts)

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
        nearest = position if self._is_stored else self._checkpoint_before(position).position
        if not nearest <= self._cursor_position <= position:
            self._cursor = self._blocks_from(position)
        for start, block in self._cursor:
            self._cursor_position = start + len(block)
            if position < self._cursor_position:
                self._recent.append((start, block))
                return start, block
        raise DamagedArchiveError("is shorter than the zip directory says")

    def _checkpoint_before(self, position: int) -> _Checkpoint:
        after = bisect.bisect(self._checkpoints, position, key=lambda each: each.position)
        return self._checkpoints[after - 1]

    def _blocks_from(self, position: int) -> Iterator[tuple[int, bytes]]:
        """Blocks with their positions, starting at `position` or a little before it."""
        if self._is_stored:
            starts = range(position, self._info.file_size, _BLOCK_BYTES)
            return ((start, self._packed(start, _BLOCK_BYTES)) for start in starts)
        return self._inflate(self._checkpoint_before(position))

    def _inflate(self, checkpoint: _Checkpoint) -> Iterator[tuple[int, bytes]]:
        position, packed_position = checkpoint.position, checkpoint.packed_position
        inflater = checkpoint.inflater.copy()
        # Inflating costs by the packed byte, so that is what spaces the checkpoints.
        stride = self._info.compress_size // _MAX_CHECKPOINTS
        while not inflater.eof:
            if not (packed := inflater.unconsumed_tail):
                if packed_position > self._checkpoints[-1].packed_position + stride:
                    saved = _Checkpoint(position, packed_position, inflater.copy())
                    self._checkpoints.append(saved)
                packed = self._packed(packed_position, _INPUT_BYTES)
                packed_position += len(packed)
            try:
                block = inflater.decompress(packed, _BLOCK_BYTES)
            except zlib_ng.error as error:  # type: ignore[misc]
                raise DamagedArchiveError(f"cannot be inflated ({error})") from error
            if not (packed or block or inflater.eof):
                raise DamagedArchiveError("is cut short")
            if position + len(block) > self._info.file_size:
                raise DamagedArchiveError("is longer than the zip directory says")
            yield position, block
            position += len(block)

    def _packed(self, offset: int, size: int) -> bytes:
        size = min(size, self._info.compress_size - offset)
        return os.pread(self._descriptor, size, self._start + offset)
