import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.binaries.fatbin import GpuCode, read_fatbins
from jaxlib_builder.binaries.region import Region


def entry(kind, number, flags=0):
    header = struct.pack("<HHIQ12xI8xQ16x", kind, 0x101, 64, 16, number, flags)
    return header + b"\xaa" * 16


def fatbin(*entries):
    body = b"".join(entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def read(section):
    return GpuCode.union(read_fatbins(Region.of(section, ".nv_fatbin")))


SECTION = fatbin(entry(2, 120), entry(1, 120)) + bytes(8) + fatbin(entry(2, 90, flags=1 << 20))


def test_reads_every_fatbin_of_a_section():
    assert read(SECTION) == GpuCode(sass=("sm_90a", "sm_120"), ptx=("sm_120",))


@pytest.mark.parametrize("section", [SECTION[:-1], SECTION[:9], b"x" + SECTION, fatbin(bytes(64))])
def test_a_malformed_section_is_an_error(section):
    with pytest.raises(ValueError, match="fatbin"):
        read(section)


@given(st.dictionaries(st.integers(0, len(SECTION) - 1), st.integers(0, 255), max_size=6))
def test_mutations_are_read_or_refused(changes):
    mutated = bytes(changes.get(offset, byte) for offset, byte in enumerate(SECTION))
    try:
        code = read(mutated)
    except ValueError:
        assert mutated != SECTION
    else:
        assert len(code.sass + code.ptx) <= 3
