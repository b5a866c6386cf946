"""What each `--compression` of `pack` does. The wheel rule has only zlib-ng, and uses none."""

from functools import partial

from jaxlib_builder.wheels.libdeflate import compress_chunk
from jaxlib_builder.wheels.zip_writer import Compression, Deflater, deflate_chunk

# libdeflate cannot match against the chunk before, so it needs long chunks.
_LIBDEFLATE_CHUNK_BYTES = 4 << 20


def _with_isal(chunk: bytes, _before: bytes, is_last: bool) -> bytes:
    from isal import isal_zlib

    deflater = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)
    ending = isal_zlib.Z_FINISH if is_last else isal_zlib.Z_SYNC_FLUSH
    return deflater.compress(chunk) + deflater.flush(ending)


def _with_libdeflate(chunk: bytes, before: bytes, is_last: bool, *, level: int) -> bytes:
    return compress_chunk(chunk, is_last, level) or deflate_chunk(chunk, before, is_last)


DEFLATERS: dict[Compression, Deflater] = {
    "fast": Deflater(_with_isal),
    "default": Deflater(partial(_with_libdeflate, level=6), _LIBDEFLATE_CHUNK_BYTES),
    "best": Deflater(partial(_with_libdeflate, level=10), _LIBDEFLATE_CHUNK_BYTES),
}
