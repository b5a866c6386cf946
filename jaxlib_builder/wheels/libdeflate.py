"""Compresses chunks with libdeflate, such that they join into one deflate stream.

libdeflate packs native code 3% smaller than zlib-ng in the same time, but it writes only whole
streams. One bit marks a stream's last block, so clearing that bit lets another stream follow.
Nothing records where the bit is, so it is searched for, and a guess is kept only if the result
inflates to the chunk.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from deflate import deflate_compress
from zlib_ng import zlib_ng

_SLICE_BYTES = 8 << 10
_SLICES_IN_A_BLOCK = 40  # libdeflate ends a block after about 300,000 bytes.
_STEP_BYTES = 16  # At most half of a usual block header, so that one step lies wholly within it.
_LAST_DYNAMIC_BLOCK = 0b101  # The first three bits of such a block.
# An empty stored block ends on a whole byte. Its first three bits may fit in the stream's padding.
_EMPTY_BLOCKS = (b"\0\0\xff\xff", b"\0\0\0\xff\xff")
_EMPTY_LAST_BLOCK = b"\1\0\0\xff\xff"


class _Checkpoint(NamedTuple):
    position: int
    packed_position: int
    inflater: Any  # zlib-ng's stubs leave out its `copy`.


def compress_chunk(chunk: bytes, is_last: bool, level: int) -> bytes | None:
    """Returns the compressed chunk, or None if it cannot be made to join the next one."""
    packed = bytes(deflate_compress(chunk, level))
    if is_last:
        return packed
    for position, packed_position, inflater in reversed(_last_checkpoints(packed)):
        rest = packed[packed_position:]
        if (header := _find_last_header(inflater.copy(), rest, is_start=not position)) is not None:
            for ending in _possible_endings(rest, header):
                if _inflates_to(inflater.copy(), ending + _EMPTY_LAST_BLOCK, chunk[position:]):
                    return packed[:packed_position] + ending
            break
    return None


def _last_checkpoints(packed: bytes) -> Sequence[_Checkpoint]:
    checkpoints: collections.deque[_Checkpoint] = collections.deque(maxlen=_SLICES_IN_A_BLOCK)
    inflater: Any = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)
    position = 0
    for start in range(0, len(packed), _SLICE_BYTES):
        checkpoints.append(_Checkpoint(position, start, inflater.copy()))
        position += len(inflater.decompress(packed[start : start + _SLICE_BYTES]))
    return checkpoints


def _find_last_header(inflater: Any, packed: bytes, *, is_start: bool) -> int | None:
    """Finds the last step of a slice at which output pauses, as it does during a block's header."""
    # One step past the slice, since the next slice cannot tell a pause that starts with it.
    steps = range(0, min(_SLICE_BYTES + 1, len(packed) - _STEP_BYTES), _STEP_BYTES)
    outputs = (bool(inflater.decompress(packed[at : at + _STEP_BYTES])) for at in steps)
    changes = zip(steps, itertools.pairwise([is_start, *outputs]), strict=True)
    return max((at for at, (before, now) in changes if before and not now), default=None)


def _possible_endings(packed: bytes, pause: int) -> Iterator[bytes]:
    """Yields `packed` with each bit cleared, near a pause, that may mark its last block."""
    # The block before ends with a code of up to 15 bits that gives no output either.
    for bit in reversed(range(8 * max(pause - _STEP_BYTES, 0), 8 * pause + 16)):
        at, shift = divmod(bit, 8)
        if int.from_bytes(packed[at : at + 2], "little") >> shift & 0b111 == _LAST_DYNAMIC_BLOCK:
            cleared = packed[:at] + bytes([packed[at] ^ 1 << shift]) + packed[at + 1 :]
            yield from (cleared + block for block in _EMPTY_BLOCKS)


def _inflates_to(inflater: Any, packed: bytes, expected: bytes) -> bool:
    try:
        content = inflater.decompress(packed, len(expected) + 1)
    except zlib_ng.error:  # type: ignore[misc]
        return False
    return bool(inflater.eof and not inflater.unused_data and content == expected)
