"""Deflates a member in chunks that do not wait for one another, yet join into one stream."""

from typing import Literal

from zlib_ng import zlib_ng

Compression = Literal["fast", "default", "best"]

CHUNK_BYTES = 1 << 20
WINDOW_BYTES = 32 << 10

# On native code, level 6 takes half as long again as level 5 to save a third of one percent.
_LEVELS = {"default": 5, "best": 9}


def deflate_chunk(chunk: bytes, before: bytes, is_last: bool, compression: Compression) -> bytes:
    """`before` is the window of data that precedes the chunk, so that matches can reach into it."""
    ending = zlib_ng.Z_FINISH if is_last else zlib_ng.Z_SYNC_FLUSH
    if compression == "fast":
        from isal import isal_zlib

        quick = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)
        return quick.compress(chunk) + quick.flush(ending)
    thorough = zlib_ng.compressobj(_LEVELS[compression], wbits=-zlib_ng.MAX_WBITS, zdict=before)
    return thorough.compress(chunk) + thorough.flush(ending)
