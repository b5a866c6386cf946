"""The FFI version of binaries that have no build record."""

import io
import json
import random
import struct

import pytest

from jaxlib_builder.binaries.ffi import read_ffi_version
from jaxlib_builder.verify import read_facts
from jaxlib_builder.verify.report import wheel_as_json
from support.binaries import elf
from support.wheels import checks, make_wheel

HANDLER_TEXT = b"XLA_FFI_Metadata_Extension\0"
# What compilers made of a handler's reply, with the minor version left open.
X86_64 = {
    "gcc -O0": "488b4018 48c7400818000000 48c7401000000000 c7401800000000 c7401c{:02x}000000",
    "gcc -Os": "31ff b9{:02x}000000 488b5510 48c1e120 48c7400818000000 48897810 48894818",
    "clang -O0": (
        "48c7459818000000 48c745a000000000 c745a800000000 c745ac{:02x}000000 488b4de0 488b4918 "
        "488b5598 48895108 488b55a0 48895110 488b55a8 48895118"
    ),
    "clang -O2": "0f826c010000 48c7400818000000 48c7401000000000 48b900000000{:02x}000000 48894818",
}


def library(code, constants=b"", text=HANDLER_TEXT):
    """A library with this code. `code` may be a function of its own and the constants' address."""

    def build(code):
        return elf(sections={".rodata": text + constants, ".text": code + bytes(128)})

    # Padding aligns the constants to 8 bytes and the code to 4.
    text += bytes(-(build(b"").index(text) + len(text)) % 8)
    start = build(b"").index(text) + len(text)
    return build(code(start + len(constants), start) if callable(code) else code)


def handler(minor, form="clang -O2"):
    return bytes.fromhex(X86_64[form].format(minor)) + b"\xc3"


def version_of(content, machine="x86_64"):
    return read_ffi_version(io.BytesIO(content), machine)


@pytest.mark.parametrize("form", X86_64)
@pytest.mark.parametrize("minor", [1, 6])
def test_a_version_in_x86_instructions(form, minor):
    assert version_of(library(handler(minor, form))) == f"0.{minor}"


def test_a_version_that_gcc_loads_from_the_constants():
    def code(address, constant):
        load = b"\x48\x8b\x15" + struct.pack("<i", constant - address - 7)
        return load + bytes.fromhex("4531e4 48c7400818000000 48895018 488b5310 4c896010")

    assert version_of(library(code, struct.pack("<II", 0, 3))) == "0.3"


def test_a_version_in_aarch64_code():
    def words(*each):
        return struct.pack(f"<{len(each)}I", *each)

    def clang(_, constant):  # adrp, mov, ldr d0, stp, str d0
        return words(0x9000000B, 0x5280030A, 0xFD400160 | constant << 7, 0xA900FD2A, 0xFD000D20)

    def gcc(_, constant):  # adrp, add, ldp, stp, ldr, str
        copy = (0xA9401C06, 0xA9009C86, 0xF9400800, 0xF9000C80)
        return words(0x90000000, 0x91000000 | constant << 10, *copy)

    unoptimised = bytes.fromhex(
        "090380d2 e92700f9 ff2b00f9 ff5b00b9 69008052 e95f00b9 a9035ef8 2a0d40f9 e083c43c "
        "4081803c e92f40f9 490d00f9"
    )
    assert version_of(library(clang, struct.pack("<II", 0, 4)), "aarch64") == "0.4"
    assert version_of(library(gcc, struct.pack("<QQII", 24, 0, 0, 2)), "aarch64") == "0.2"
    assert version_of(library(unoptimised), "aarch64") == "0.3"


@pytest.mark.parametrize(
    "code",
    [
        handler(2) + handler(3),
        handler(70),  # PJRT's version.
        handler(3).replace(b"\x48\x89\x48\x18", b"\x48\x89\x4b\x18"),  # Into another struct.
        handler(3).replace(b"\x48\x89\x48", b"\x48\xff\xc1\x48\x89\x48"),  # Changed on the way.
        random.Random(0).randbytes(5000),
    ],
    ids=range(5),
)
def test_a_doubtful_version_is_unknown(code):
    assert version_of(library(code)) == "unknown"


def test_a_library_without_handlers_has_no_version():
    assert version_of(library(handler(3), text=b"something else\0")) is None


@pytest.mark.parametrize(
    ("machine", "start"), [("x86_64", "48c7400818000000"), ("aarch64", "2afd00a9")]
)
def test_random_code_gives_no_version_and_no_exception(machine, start):
    seeded = random.Random(0)
    code = b"".join(seeded.randbytes(40) + bytes.fromhex(start) for _ in range(500))
    assert version_of(library(code), machine) == "unknown"


def wheel_with(folder, minors, requires, stem="k-1", **described):
    files = {f"k/lib{minor}.so": library(handler(minor)) for minor in minors}
    metadata = f"Provides-Extra: a\nRequires-Dist: {requires}"
    return make_wheel(folder, stem, files, metadata=metadata, **described)


@pytest.mark.parametrize(
    ("minors", "requires", "expected"),
    [
        ([3], "jax>=0.9.1", []),
        ([3], "jax>=0.8.1", ["ffi-version"]),
        ([3], "jax>=0.8.1; extra == 'a'", ["ffi-version?"]),
        ([3], "numpy", ["ffi-version?"]),
        ([1], "jax", []),
        ([1, 3], "jaxlib>=0.6.2", ["ffi-version?"]),
        ([30], "jaxlib>=0.12.2", ["ffi-version"]),
        ([30], "jaxlib>=9", []),
        ([70], "jaxlib>=0.6.2", []),
    ],
)
def test_the_oldest_jaxlib_fits_the_handlers(tmp_path, minors, requires, expected):
    assert checks(wheel_with(tmp_path, minors, requires)) == expected


def test_a_snapshot_of_jaxlib_may_have_the_next_ffi(tmp_path):
    assert checks(wheel_with(tmp_path, [3], "numpy", "jaxlib-0.9.0.dev1")) == []


@pytest.mark.parametrize(
    ("minors", "headers", "expected"),
    [([1, 3], None, "0.3"), ([70], None, "unknown"), ([], None, None), ([], "0.8.2", "0.2")],
)
def test_the_json_gives_the_version(tmp_path, minors, headers, expected):
    record = json.dumps({"options": {}, "components": {"xla_ffi": headers}})
    wheel = wheel_with(tmp_path, minors, "jax", dist_info={"jaxlib-builder.json": record})
    assert wheel_as_json(read_facts(wheel))["ffi_version"] == expected
