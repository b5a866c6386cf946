"""The checks of native code and GPU code."""

import json
import struct

import pytest
from auditwheel.architecture import Architecture
from auditwheel.libc import Libc
from auditwheel.policy import WheelPolicies

from jaxlib_builder.binaries.elf import Elf
from jaxlib_builder.binaries.manylinux import satisfied_platforms
from jaxlib_builder.targets.gpu_code import GpuCode
from support.binaries import AARCH64, CUDA, PTX, SASS, bundle, elf, fatbin
from support.wheels import checks, findings, make_wheel

MACH_O = struct.pack("<II", 0xFEEDFACF, 0x0100000C)
PE = b"MZ" + struct.pack("<58xI4sH", 64, b"PE", 0x8664)
OLD_NANOBIND = {".rodata": b"nanobind::python_error::what(): PyErr_NormalizeException() failed!"}


def with_code(cuda=b"", hip=b""):
    return elf(sections={".nv_fatbin": cuda, ".hip_fatbin": hip})


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("x.so", elf()[:200], ["elf"]),
        ("x.so", b"", ["elf"]),
        ("x.so", b"INPUT(libx.so.1)", []),
        ("x.so", with_code(fatbin((SASS, 80))[:-1]), ["fatbin"]),
        ("x.so", with_code(hip=bundle("gfx942")[:-1]), ["fatbin"]),
        ("x.so", elf(machine=AARCH64), ["machine"]),
        ("x.so", MACH_O, ["machine"]),
        ("x.cubin", elf(machine=CUDA), []),
        ("x.so", elf(stack_flags=7), ["executable-stack"]),
        ("libcuda.so.1", elf(), ["gpu-driver"]),
        ("libx.so", elf(soname="libnvidia-ml-0123abcd.so.1"), ["gpu-driver"]),
        ("libamdhip64.so.7", elf(), ["gpu-driver?"]),
        ("libcudart.so.12", elf(), []),
        ("x.so", elf(exports=["_ZN4llvm5Twine3strEv"]), ["leaked-symbols?"]),
        ("x.so", elf(exports=["_ZTVN6google8protobuf7MessageE"]), ["leaked-symbols?"]),
        ("x.so", elf(exports=["_ZNK4absl6Status4codeEv"]), ["leaked-symbols?"]),
        ("x.so", elf(exports=["_ZNK4absl6Status4codeEv"], soname="libx-0123abcd.so.1"), []),
        ("x.so", elf(exports=["_ZN3xla3RunEN4absl6StatusE"], unused=["LLVMDisposeModule"]), []),
        ("x.so", elf("libcublas.so.12", "libcuda.so.1", "libMIOpen.so.1", "libz.so.1"), []),
        ("x.so", elf("libamdhip64.so.7", "libnuma.so.1"), []),
        ("x.so", elf("libnuma.so.1"), ["needed-library"]),
        ("x.so", elf("libz.so.1", imports=["zcalloc"]), ["platform-tag", "undefined-symbol"]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_one_binary(tmp_path, name, content, expected):
    wheel = make_wheel(tmp_path, files={f"pkg/{name}": content})
    assert checks(wheel) == expected
    assert all(f.member == f"pkg/{name}" and f.advice for f in findings(wheel))


def test_jaxlib_may_export_what_a_plugin_may_not(tmp_path):
    files = {"jaxlib/x.so": elf(exports=["LLVMContextCreate"])}
    assert checks(make_wheel(tmp_path, "jaxlib-0.6.2", files)) == []


@pytest.mark.parametrize(
    ("name", "content", "platform"),
    [("x.so", MACH_O, "macosx_11_0_arm64"), ("x.pyd", PE, "win_amd64")],
    ids=["macOS", "Windows"],
)
def test_other_systems(tmp_path, name, content, platform):
    assert checks(make_wheel(tmp_path, files={name: content}, tag=f"py3-none-{platform}")) == []
    for wrong in ("macosx_11_0_x86_64", "macosx_11_0_universal2", "win_arm64", "any"):
        wheel = make_wheel(tmp_path, files={name: content}, tag=f"py3-none-{wrong}")
        assert checks(wheel) == ["machine"]


@pytest.mark.parametrize(
    ("version", "platform", "true"),
    [
        ("GLIBC_2.34", "manylinux_2_27", "manylinux_2_34"),
        ("GLIBCXX_3.4.26", "manylinux_2_28", "manylinux_2_31"),
        ("CXXABI_1.3.11", "manylinux2014", "manylinux_2_27"),
        ("GLIBC_2.99", "manylinux_2_39", "linux"),
        ("GLIBC_2.17", "musllinux_1_2", "manylinux_2_17"),
        ("GLIBC_2.29", "manylinux_2_29", None),
        ("GLIBC_2.99", "linux", None),
    ],
)
def test_the_true_tag(tmp_path, version, platform, true):
    files = {"x.so": elf(versions={"libc.so.6": [version]})}
    found = findings(make_wheel(tmp_path, files=files, tag=f"py3-none-{platform}_x86_64"))
    told = [(finding.check, finding.message.rpartition("true tag is ")[2]) for finding in found]
    assert told == ([("platform-tag", f"{true}_x86_64")] if true else [])


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_auditwheel_agrees_on_every_symbol_version(machine):
    policies = WheelPolicies(libc=Libc.GLIBC, arch=Architecture(machine))
    for family, numbers in policies.lowest.symbol_versions.items():
        for number in numbers:
            versions = {"libc.so.6": {f"{family}_{number}"}}
            ours = satisfied_platforms(Elf(machine, ("libc.so.6",), versions))[0]
            assert ours == policies.versioned_symbols_policy(versions).name, versions


@pytest.mark.parametrize(
    ("name", "content", "good", "bad"),
    [
        (
            "x.cpython-312-x86_64-linux-gnu.so",
            elf(),
            "cp312-cp312",
            "cp311-cp311 cp312-abi3 py3-none",
        ),
        ("x.cpython-313t-x86_64-linux-gnu.so", elf(), "cp313-cp313t", "cp313-cp313"),
        ("x.abi3.so", elf(exports=["PyInit_x"]), "cp311-abi3 cp313-cp313 py3-none", "cp313-cp313t"),
        ("x.so", elf(exports=["PyInit_x"]), "cp312-cp312", "py3-none"),
        ("x.abi3.so", elf(imports=["PyList_New"]), "cp311-abi3", "py3-none py2.py3-none"),
        ("x.bin", elf(imports=["_Py_NoneStruct"]), "cp311-abi3 cp312-none", "py3-none"),
        ("x.so", elf(imports=["dlsym"], unused=["Pyramid"]), "cp311-abi3 py3-none", ""),
        ("x.so", elf(imports=["PyUnicode_New"]), "cp312-cp312", "cp312-abi3"),
        ("x.so", elf(imports=["PyBuffer_Release"]), "cp311-abi3 cp310-cp310", "cp310.cp311-abi3"),
        ("x.so", elf(imports=["PyType_FromMetaclass"]), "cp312-abi3 cp313-cp313", "cp311-cp311"),
        ("x.so", elf(imports=["_PyThreadState_UncheckedGet"]), "cp312-cp312", "cp313-cp313"),
        ("x.so", elf(imports=["_Py_DecRefShared"]), "cp313-cp313t", "cp313-cp313"),
        ("x.so", elf(imports=["_Py_Dealloc"]), "cp313-cp313", "cp313-cp313t"),
        (
            "x.so",
            elf(imports=["PyErr_NormalizeException"], sections=OLD_NANOBIND),
            "cp311-cp311",
            "cp312-cp312",
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_python_abi(tmp_path, name, content, good, bad):
    for abi in f"{good} {bad}".split():
        wheel = make_wheel(tmp_path, files={name: content}, tag=f"{abi}-linux_x86_64")
        assert checks(wheel) == ([] if abi in good.split() else ["python-abi"]), abi


def test_each_symbol_outside_the_stable_abi_is_named(tmp_path):
    imports = ["PyList_New", "PyUnicode_New", "PyFunction_Type", "PyList_GetItemRef", "PyOurs_New"]
    files = {
        "x.abi3.so": elf("libours.so", runpath="$ORIGIN", imports=imports),
        "libours.so": elf(exports=["PyOurs_New"]),
    }
    (finding,) = findings(make_wheel(tmp_path, files=files, tag="cp312-abi3-linux_x86_64"))
    assert finding.message.endswith(
        "3.12 lacks: PyFunction_Type, PyUnicode_New, PyList_GetItemRef (added in 3.13)"
    )


def test_a_required_wheel_may_define_names_like_pythons(tmp_path):
    files = {"pkg/x.so": elf("liba.so", runpath="$ORIGIN/../dep", imports=["PyTheirs_New"])}
    tag = "cp312-abi3-linux_x86_64"
    wheel = make_wheel(tmp_path, files=files, tag=tag, metadata="Requires-Dist: dep")
    assert set(checks(wheel)) == {"python-abi?", "needed-library?"}
    for exports, expected in ((["PyTheirs_New"], []), ([], ["python-abi"])):
        required = make_wheel(tmp_path, "dep-1", {"dep/liba.so": elf(exports=exports)}, tag=tag)
        assert checks(wheel, required) == expected


@pytest.mark.parametrize(
    ("module", "is_found"),
    [
        (elf("liba.so", rpath="/nowhere:$ORIGIN/../libs"), True),
        (elf("liba.so", "libb.so", runpath="${ORIGIN}/../libs/"), True),
        (elf("liba.so", runpath="$ORIGIN/../libs"), False),
        (elf("liba.so", "libb.so", runpath="libs"), False),
    ],
    ids=["an RPATH is inherited", "already loaded", "a RUNPATH is not", "no $ORIGIN"],
)
def test_libraries_are_found_as_the_loader_finds_them(tmp_path, module, is_found):
    files = {
        "pkg-1.0.data/platlib/pkg/x.so": module,
        "libs/liba.so": elf("libb.so"),
        "libs/libb.so": elf(),
    }
    assert set(checks(make_wheel(tmp_path, files=files))) == (
        set() if is_found else {"needed-library"}
    )


def test_an_unreached_library_gives_the_runpath_to_add(tmp_path):
    files = {"pkg/sub/x.so": elf("liba.so"), "pkg/liba.so": elf()}
    (finding,) = findings(make_wheel(tmp_path, files=files))
    assert finding.advice == "Add $ORIGIN/.. to its RUNPATH."


def test_a_library_of_another_wheel(tmp_path):
    files = {"pkg/x.so": elf("liba.so", runpath="$ORIGIN/../dep")}
    wheel = make_wheel(tmp_path, files=files, metadata="Requires-Dist: dep")
    assert checks(wheel) == ["needed-library?"]
    assert checks(wheel, make_wheel(tmp_path, "dep-1", {"dep/liba.so": elf()})) == []
    assert checks(wheel, make_wheel(tmp_path, "dep-2")) == ["needed-library"]


def test_every_binary_with_gpu_code_must_hold_what_was_asked(tmp_path):
    files = {
        "full.so": with_code(fatbin((SASS, 80), (SASS, 90, 1 << 20), (PTX, 80))),
        "short.so": with_code(fatbin((SASS, 80))),
        "uneven.so": with_code(
            fatbin((SASS, 80), (PTX, 80), (SASS, 90)) + fatbin((SASS, 90), (PTX, 80))
        ),
        "hip.so": with_code(hip=bundle("gfx90a:xnack-")),
        "host.so": elf(),
    }
    asked = GpuCode.of(["sm_80", "sm_90"], ["sm_80"], ["gfx90a", "gfx942"])
    found = findings(make_wheel(tmp_path, files=files), gpu_code=asked)
    assert [(f.check, f.severity, f.member, f.message.partition(";")[0]) for f in found] == [
        ("gpu-code", "error", "short.so", "lacks sm_90, sm_80 PTX"),
        ("gpu-code", "warning", "uneven.so", "lacks sm_80 in 1 of its 2 fatbins"),
        ("gpu-code", "error", "hip.so", "lacks gfx942"),
    ]


@pytest.mark.parametrize(
    ("asked", "check"),
    [({"gpu_code": GpuCode(("sm_80",))}, "gpu-code"), ({"runs_on": ("sm_89",)}, "runs-on")],
)
def test_only_a_plugin_must_hold_gpu_code(tmp_path, asked, check):
    jaxlib, empty = make_wheel(tmp_path, "jaxlib-1"), make_wheel(tmp_path, "jax_cuda12_pjrt-1")
    plugin = make_wheel(tmp_path, "jax_cuda12_plugin-1", {"x.so": with_code(fatbin((SASS, 80)))})
    assert checks(jaxlib, plugin, **asked) == []
    assert checks(jaxlib, **asked) == [check]
    assert [f.wheel for f in findings(jaxlib, plugin, empty, **asked)] == [empty]


def test_relocatable_code_keeps_its_ptx_in_another_section(tmp_path):
    asked = GpuCode.of(["sm_80"], ["sm_80"])
    linked = {".nv_fatbin": fatbin((SASS, 80))}
    for objects, expected in (
        (fatbin((SASS, 80), (PTX, 80)), []),
        (fatbin((SASS, 80)), ["gpu-code"]),
    ):
        files = {"x.so": elf(sections={**linked, "__nv_relfatbin": objects})}
        assert checks(make_wheel(tmp_path, files=files), gpu_code=asked) == expected


@pytest.mark.parametrize(
    ("options", "expected"), [({}, []), ({"cuda_compiler": "nvcc"}, ["gpu-code"])]
)
def test_a_plugin_with_no_device_source_needs_no_gpu_code(tmp_path, options, expected):
    record = {"schema": 1, "builder": "1", "components": {"cuda": "12.9"}, "options": options}
    wheel = make_wheel(
        tmp_path, "k_cuda12-1", dist_info={"jaxlib-builder.json": json.dumps(record)}
    )
    assert checks(wheel, gpu_code=GpuCode.of(["sm_80"])) == expected


def test_runs_on(tmp_path):
    files = {
        "a.so": with_code(fatbin((SASS, 80), (PTX, 90))),
        "b.so": with_code(fatbin((SASS, 86))),
    }
    wheel = make_wheel(tmp_path, files=files)
    for gpu, failing in {"sm_89": [], "sm_80": ["b.so"], "sm_75": ["a.so", "b.so"]}.items():
        found = findings(wheel, runs_on=(gpu,))
        assert [(f.check, f.member) for f in found] == [("runs-on", each) for each in failing]
