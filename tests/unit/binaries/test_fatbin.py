"""The readers of ELF files and GPU code, and the rules for which GPU loads what."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.binaries.elf import Elf, dynamic_symbols, read_elf
from jaxlib_builder.binaries.gpu import read_bundles, read_fatbins, read_gpu_code, usable_on
from jaxlib_builder.binaries.region import Region
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.verify.facts import Binary
from jaxlib_builder.verify.linkage import read_linkage
from support.binaries import PTX, SASS, bundle, compressed, elf, fatbin

FATBINS = fatbin((SASS, 120), (PTX, 120)) + bytes(8) + fatbin((SASS, 90, 1 << 20))
BUNDLE = bundle("gfx90a:xnack+", "gfx11-generic")
BUNDLES = BUNDLE + bytes(99) + compressed(BUNDLE, 3, 1) + compressed(BUNDLE, 2, 0)
LIBRARY = elf(
    "libm.so.6",
    versions={"libc.so.6": ["GLIBC_2.9", "GLIBC_2.14"], "libstdc++.so.6": ["CXXABI_1.3"]},
    imports=["malloc"],
    exports=["PyInit_x@X_1"],
    runpath="$ORIGIN:/opt",
    sections={".nv_fatbin": FATBINS, ".hip_fatbin": BUNDLES},
)


def read_library(content):
    file = io.BytesIO(content)
    read_linkage(Binary(read_elf(file)), file, promises_3_12=True)
    return read_elf(file), list(dynamic_symbols(file)), read_gpu_code(file)


def test_reads_every_fatbin_of_a_section():
    assert list(read_fatbins(Region.of(FATBINS))) == [
        GpuCode(sass=("sm_120",), ptx=("sm_120",)),
        GpuCode(sass=("sm_90a",)),
    ]


@pytest.mark.parametrize("section", [FATBINS[:-1], FATBINS[:9], b"x" + FATBINS])
def test_a_malformed_section_is_an_error(section):
    with pytest.raises(ValueError, match="fatbin"):
        list(read_fatbins(Region.of(section, ".nv_fatbin")))


@pytest.mark.parametrize("method", [0, 1], ids=["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_reads_compressed_bundles_of_each_format(version, method):
    section = (
        compressed(BUNDLE, version, method)
        + bytes(7)
        + compressed(bundle("gfx942"), version, method)
    )
    targets = [code.gfx for code in read_bundles(Region.of(section))]
    assert targets == [("gfx11-generic", "gfx90a"), ("gfx942",)]


def test_reads_what_a_library_needs_and_holds():
    needs, symbols, code = read_library(LIBRARY)
    versions = {"libc.so.6": {"GLIBC_2.9", "GLIBC_2.14"}, "libstdc++.so.6": {"CXXABI_1.3"}}
    assert needs == Elf("x86_64", ("libm.so.6", *versions), versions, runpath=("$ORIGIN", "/opt"))
    assert needs.newest_version("GLIBC") == "2.14"
    assert [(s.name, s.is_defined) for s in symbols] == [("malloc", False), ("PyInit_x", True)]
    assert code.total() == 5


@pytest.mark.parametrize(
    ("read", "valid"),
    [
        (lambda content: list(read_fatbins(Region.of(content))), FATBINS),
        (lambda content: list(read_bundles(Region.of(content))), BUNDLES),
        (read_library, LIBRARY),
    ],
    ids=["fatbin", "bundle", "elf"],
)
@given(random=st.randoms(use_true_random=True))
def test_mutations_are_read_or_refused(read, valid, random):
    for _ in range(10):
        mutated = bytearray(valid)
        for _ in range(random.randint(1, 6)):
            start, run = random.randrange(len(valid)), random.choice([1, 1, 4, 8])
            mutated[start : start + run] = (
                bytes([random.choice([0, 255, random.randrange(256)])]) * run
            )
        content = bytes(mutated[: random.choice([None, None, random.randrange(len(valid))])])
        try:
            read(content)
        except ValueError:
            assert content != valid


@pytest.mark.parametrize(
    ("code", "runs", "does_not_run"),
    [
        (GpuCode(sass=("sm_80",)), "sm_80 sm_86 sm_89", "sm_75 sm_87 sm_90"),
        (GpuCode(sass=("sm_86",)), "sm_86 sm_89", "sm_80"),
        (GpuCode(sass=("sm_100",)), "sm_100 sm_103", "sm_101 sm_110 sm_120"),
        (GpuCode(ptx=("sm_80",)), "sm_80 sm_87 sm_120", "sm_75 gfx942"),
        (GpuCode(("sm_100a",), ("sm_100a",)), "sm_100", "sm_90 sm_103 sm_120"),
        (GpuCode(ptx=("sm_100f",)), "sm_100 sm_103", "sm_110 sm_120"),
        (GpuCode(gfx=("gfx90a", "gfx11-generic")), "gfx90a gfx1102", "gfx908 gfx1200 sm_90"),
    ],
)
def test_compatibility(code, runs, does_not_run):
    gpus = f"{runs} {does_not_run}".split()
    assert [gpu for gpu in gpus if usable_on(code, gpu)] == runs.split()
