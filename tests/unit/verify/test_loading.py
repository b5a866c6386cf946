"""What keeps a library from loading. test_real_loader.py gives the same cases to the loader."""

import struct

import pytest

from jaxlib_builder.binaries.manylinux import vendor_libraries
from jaxlib_builder.verify import read_facts
from jaxlib_builder.verify.checks.platform_tag import true_platform
from support.binaries import AARCH64, elf, segment
from support.loader_cases import ABSEIL, CASES, CORE, ZLIB
from support.wheels import checks, findings, make_wheel

MUSL = "libc.musl-x86_64.so.1"
PYBIND11 = b"Python version mismatch: module was compiled for Python %s\0" + b"3.12\0"


def one(folder, module, stem="pkg-1", platform="manylinux_2_27_x86_64", abi="cp312-cp312", **more):
    return make_wheel(folder, stem, {"pkg/x.so": module}, tag=f"{abi}-{platform}", **more)


@pytest.mark.parametrize("name", CASES)
def test_what_the_loader_refuses(tmp_path, name):
    assert checks(*CASES[name].wheels(tmp_path)) == CASES[name].checks


def needing_x86_level(bits):
    note = struct.pack("<III", 0xC0008002, 4, bits)
    start = elf(sections={".note": note}, segments=[segment(4)]).index(note)
    return elf(sections={".note": note}, segments=[segment(4, 4, start, start, 12, alignment=8)])


A_PAGE_APART = [segment(1, address=0x1000, size=8)]
WRONGLY_ALIGNED = elf(segments=[segment(1, address=0x1000, size=8, alignment=0x200000)])
GLIBC = {"libc.so.6": ["GLIBC_2.2.5"]}
OLD, NEW, ARM = "manylinux_2_27_x86_64", "manylinux_2_39_x86_64", "manylinux_2_28_aarch64"


@pytest.mark.parametrize(
    ("module", "platform", "expected"),
    [
        (WRONGLY_ALIGNED, OLD, ["loadable"]),
        (WRONGLY_ALIGNED, NEW, []),
        (elf(machine=AARCH64, segments=A_PAGE_APART), ARM, ["loadable?"]),
        (elf(tags={30: 0x10}, segments=[segment(7, in_memory=1 << 16)]), OLD, ["loadable?"]),
        (elf(segments=[segment(7, in_memory=1 << 16)]), OLD, []),
        (elf(tags={36: 8}, versions=GLIBC), NEW, ["loadable"]),
        (elf(tags={36: 8}, versions={"libc.so.6": ["GLIBC_ABI_DT_RELR"]}), NEW, []),
        (needing_x86_level(0b111), OLD, ["loadable?"]),
        (needing_x86_level(0b1), OLD, []),
        (elf(versions={"libc.so.6": ["GLIBC_ABI_GNU2_TLS"]}), OLD, ["platform-tag"]),
        (elf(versions={"ld-linux-x86-64.so.2": ["GLIBC_2.35"]}), OLD, ["platform-tag"]),
        (elf(imports=["__isoc23_strtol"]), OLD, ["undefined-symbol"]),
        (elf(imports=["__isoc23_strtol"]), NEW, []),
        (elf(MUSL, imports=["malloc"]), "musllinux_1_2_x86_64", []),
        (elf(MUSL, imports=["__memcpy_chk"]), "musllinux_1_2_x86_64", ["undefined-symbol"]),
        (elf(imports=["inflate"]), OLD, ["undefined-symbol"]),
        (elf("libz.so.1", imports=["inflate"]), OLD, []),
        (elf("libstdc++.so.6", imports=["_ZNSt3__14coutE"]), OLD, ["undefined-symbol"]),
        (elf(imports=["__asan_init"]), OLD, ["undefined-symbol?"]),
        (elf("libcudart.so.12", imports=["cudaFree"]), OLD, []),
        (elf("libcudart.so.12", imports=["forgotten"]), OLD, ["undefined-symbol?"]),
        (elf("libcudart.so.12", imports=[ABSEIL]), OLD, ["undefined-symbol"]),
        (elf("libunknown.so", imports=[ABSEIL]), OLD, ["needed-library"]),
        (elf("libgomp.so.1"), OLD, ["needed-library?"]),
        (elf(soname="libstdc++.so.6"), OLD, ["library-clash?"]),
        (elf("libcudart.so.12", "libcublas.so.13"), OLD, ["toolkit-version?"]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_what_depends_on_the_machine(tmp_path, module, platform, expected):
    assert checks(one(tmp_path, module, platform=platform)) == expected


def test_undefined_symbols_are_named_in_one_finding(tmp_path):
    (finding,) = findings(one(tmp_path, elf(imports=["__isoc23_strtol", *"abcd"])))
    assert finding.message.startswith("uses __isoc23_strtol, a, b and 2 more, ")
    assert "glibc from 2.38" in finding.advice


@pytest.mark.parametrize(
    ("stem", "good", "bad"),
    [
        ("llama_cuda12-1", "libcudart.so.12", "libcudart.so.13"),
        ("cupy_cuda12x-1", "libcufft.so.11", "libcufft.so.12"),
        ("ops_cu13-1", "libcusparse.so.12", "libcublasLt.so.12"),
        ("ops-1+cu118", "libcudart.so.11.0", "libnvrtc.so.12"),
        ("ops-1+cuda12.8.sm86", "libcudnn.so.9", "libcudart.so.13"),
        ("ops-1+cu12torch2.4cxx11abifalse", "libcudart.so.12", "libcudart.so.13"),
        ("ops-1+pt24cu121", "libcudart.so.12", "libcudart.so.11.0"),
        ("ops-1+torch2.4cu121", "libcudart.so.12", "libcudart.so.13"),
        ("ops_cuda14-1", "libcusparse.so.12", "libcudart.so.13"),
        ("jax_rocm7_plugin-1", "libamdhip64.so.7", "libamdhip64.so.6"),
        ("jax_rocm10_plugin-1", "libamdhip64.so.7", "libamdhip64.so.6"),
        ("ops-1+rocm10.1", "libhipblas.so.3", "libhipblas.so.2"),
        ("jax_rocm60_plugin-1", "libhipblas.so.2", "libhipblas.so.3"),
    ],
)
def test_a_wheel_links_the_toolkit_in_its_name(tmp_path, stem, good, bad):
    assert checks(one(tmp_path, elf(good), stem)) == []
    assert checks(one(tmp_path, elf(bad), stem)) == ["toolkit-version"]
    assert checks(one(tmp_path, elf(bad))) == []


@pytest.mark.parametrize(
    ("module", "good", "bad"),
    [
        (elf(imports=["_PyCode_GetExtra"]), "cp311", "cp312"),
        (elf(imports=["PyType_GetModuleName"]), "cp313", "cp312"),
        (
            elf(imports=["Py_GetVersion"], exports=["PyInit_x"], sections={".rodata": PYBIND11}),
            "cp312",
            "cp311 cp313",
        ),
    ],
    ids=["removed", "added", "pybind11"],
)
def test_a_module_with_no_abi_in_its_name(tmp_path, module, good, bad):
    for abi in f"{good} {bad}".split():
        found = checks(one(tmp_path, module, abi=f"{abi}-{abi}"))
        assert found == ([] if abi == good else ["python-abi"])


def test_a_module_named_for_another_machine(tmp_path):
    files = {"x.cpython-312-x86_64-linux-gnu.so": elf(machine=AARCH64)}
    assert checks(make_wheel(tmp_path, files=files, tag=f"cp312-cp312-{ARM}")) == ["python-abi"]


def test_a_module_for_the_wrong_machine_gets_one_finding(tmp_path):
    files = {"x.cpython-312-x86_64-linux-gnu.so": elf(machine=AARCH64, segments=A_PAGE_APART)}
    assert checks(make_wheel(tmp_path, files=files)) == ["machine"]


def test_native_code_in_purelib(tmp_path):
    files = {"pkg-1.0.data/purelib/x.so": elf()}
    assert checks(make_wheel(tmp_path, files=files)) == ["platform-tag?"]


@pytest.mark.parametrize(
    ("runpath", "severity"),
    [("$ORIGIN", "error"), ("$ORIGIN/../absent/lib", "warning"), ("/opt/rocm/lib", "warning")],
)
def test_a_vendors_library_that_another_wheel_holds(tmp_path, runpath, severity):
    core = make_wheel(tmp_path, "core-1", CORE["core"])
    (finding,) = findings(one(tmp_path, elf(ZLIB, runpath=runpath)), core)
    assert finding.severity == severity
    assert finding.advice == "Add $ORIGIN/../core/lib/sysdeps to its RUNPATH."


def test_libraries_that_a_required_wheel_loads_first(tmp_path):
    wheel = one(tmp_path, elf("libtorch_cpu.so", "libc10.so"), metadata="Requires-Dist: torch")
    module = elf("libtorch_cpu.so", "libc10.so", runpath="$ORIGIN/lib", exports=["PyInit__C"])
    files = {
        "torch/_C.so": module,
        "torch/lib/libtorch_cpu.so": elf(),
        "torch/lib/libc10.so": elf(),
    }
    assert checks(wheel) == ["needed-library?"] * 2
    assert checks(wheel, make_wheel(tmp_path, "torch-2", files)) == ["needed-library?"] * 2


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("cuequivariance-ops-cu12", "needed-library?"),
        ("cuequivariance-ops-cu12; extra == 'gpu'", "needed-library"),
        ("numpy", "needed-library"),
    ],
)
def test_a_library_named_after_a_requirement(tmp_path, requirement, expected):
    wheel = one(tmp_path, elf("libcue_ops.so"), metadata=f"Requires-Dist: {requirement}")
    assert checks(wheel) == [expected]


def test_two_openmp_runtimes(tmp_path):
    ours = one(tmp_path, elf(soname="libomp-0123abcd.so"))
    theirs = make_wheel(tmp_path, "other-1", {"other/libiomp5.so": elf(soname="libiomp5.so")})
    assert checks(ours) == []
    assert checks(ours, theirs) == ["library-clash?"] * 2


def test_vendors_libraries_are_known_by_family():
    theirs = "cutensorMg nppicc nvjpeg hipsparselt rocdecode ur_adapter_opencl umf irc hwloc mpi"
    others = "curl cups nvme rocksdb amd urcu zstd"
    names = tuple(f"lib{name}.so.1" for name in f"{theirs} {others}".split())
    assert vendor_libraries(names) == {f"lib{name}.so.1" for name in theirs.split()}
    assert vendor_libraries(("libhwloc.so.15", "libcudart.so.12")) == {"libcudart.so.12"}


@pytest.mark.parametrize(
    ("module", "tagged", "true"),
    [
        (elf(MUSL), "musllinux_1_1", "musllinux_1_1"),
        (elf(), "musllinux_1_2", "musllinux_1_2"),
        (elf(MUSL), "linux", "musllinux_1_2"),
        (elf(MUSL, "libssl.so.3"), "musllinux_1_2", "linux"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_the_true_tag_with_musl(tmp_path, module, tagged, true):
    wheel = one(tmp_path, module, platform=f"{tagged}_x86_64")
    assert true_platform(read_facts(wheel)) == f"{true}_x86_64"
