"""Chunks that are compressed apart must inflate as one stream, whatever they hold."""

import random
import zlib

import pytest

from jaxlib_builder.wheels.compression import DEFLATERS
from jaxlib_builder.wheels.libdeflate import compress_chunk


def varied(seeded, size):
    """Returns data whose alphabet keeps changing, which makes a compressor start new blocks."""
    content = b""
    while len(content) < size:
        words = [seeded.randbytes(seeded.randint(1, 9)) for _ in range(seeded.randint(50, 400))]
        content += b"".join(seeded.choices(words, k=seeded.randint(1000, 20_000)))
    return content[:size]


@pytest.mark.parametrize("compression", DEFLATERS)
def test_chunks_of_every_kind_join(compression):
    seeded = random.Random(0)
    text, noise = varied(seeded, 60_000), seeded.randbytes(70_000)
    chunks = [text, noise, bytes(400_000), text + noise, noise + text, b"a", b"ab" * 40, text]
    packed = b"".join(
        DEFLATERS[compression].compress(chunk, b"", number == len(chunks))
        for number, chunk in enumerate(chunks, 1)
    )
    assert zlib.decompress(packed, -zlib.MAX_WBITS) == b"".join(chunks)


def test_libdeflate_finds_its_last_block_wherever_it_starts_and_ends():
    seeded = random.Random(0)
    content = varied(seeded, 500_000)
    chunks = [content[: seeded.randrange(20_000, len(content))] for _ in range(40)]
    packed = [compress_chunk(chunk, False, 6) for chunk in chunks]
    assert None not in packed
    stream = b"".join([*packed, compress_chunk(b"", True, 6)])
    assert zlib.decompress(stream, -zlib.MAX_WBITS) == b"".join(chunks)
