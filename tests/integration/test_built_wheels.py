"""The wheels of the main job, judged by other people's tools."""

import io
import json
import re
import sys

import pytest
from elftools.elf.elffile import ELFFile
from packaging.metadata import Metadata
from wheel.wheelfile import WheelFile

from support import members_of
from support.clone import toolchain
from support.gpus import NVIDIA_GPUS
from support.processes import run


@pytest.fixture(params=[0, 1], ids=["cpu", "cuda"])
def reported(request, first_builds):
    return first_builds[1]["wheels"][request.param]


def only(members, suffix):
    (content,) = [data for name, data in members.items() if name.endswith(suffix)]
    return content


def test_auditwheel_agrees_with_the_tag(reported):
    shown = " ".join(
        run(sys.executable, "-m", "auditwheel", "show", reported["kept"]).stdout.split()
    )
    tag = reported["kept"].stem.rpartition("-")[2]
    assert f'consistent with the following platform tag: "{tag}"' in shown
    assert int(re.fullmatch(r"manylinux_2_(\d+)_x86_64", tag)[1]) <= 28


def test_cuobjdump_agrees_with_the_gpu_code(first_builds, tmp_path):
    cpu, cuda = first_builds[1]["wheels"]
    module = tmp_path / "module.so"
    module.write_bytes(only(members_of(cuda["kept"]), ".so"))
    cuobjdump = toolchain("devtools") / "bin" / "cuobjdump"
    listed = {
        kind: re.findall(r"\.(sm_\w+)\.", run(cuobjdump, flag, module).stdout)
        for kind, flag in (("sass", "--list-elf"), ("ptx", "--list-ptx"))
    }
    assert listed["sass"] == ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"]
    assert listed["ptx"] == ["sm_80", "sm_120"]
    assert cuda["gpu_code"] == listed
    assert cpu["gpu_code"] == {"sass": [], "ptx": []}
    ptx = run(cuobjdump, "--dump-ptx", module).stdout
    for kernel in ("CholeskyUpdate", "CsrMatvec", "LuPivotsToPermutation", "Threefry2x32"):
        assert re.search(rf"\.entry \w+{kernel}", ptx)


def test_the_default_wheel_runs_on_every_gpu_from_turing_on(wheels):
    asked = [f"--runs_on={gpu}" for gpu in NVIDIA_GPUS]
    verify = (sys.executable, "-m", "jaxlib_builder", "verify", "--strict")
    shown = " ".join(run(*verify, *asked, *wheels.values()).stdout.split())
    assert [gpu for gpu in NVIDIA_GPUS if f"runs on {gpu} with" not in shown] == []
    assert "runs on sm_100 with sm_100" in shown


def test_the_binary_is_stripped_closed_and_self_contained(reported):
    elf = ELFFile(io.BytesIO(only(members_of(reported["kept"]), ".so")))
    assert not [s.name for s in elf.iter_sections() if s.name.startswith((".symtab", ".debug"))]
    symbols = elf.get_section_by_name(".dynsym").iter_symbols()
    exported = {
        s.name.removeprefix("JaxlibBuilder") for s in symbols if s["st_shndx"] != "SHN_UNDEF"
    }
    assert exported == {"Describe", "Load", "Locate", "Provide", "Start"}
    assert "-py3-none-manylinux" in reported["kept"].name
    (stack,) = elf.iter_segments("PT_GNU_STACK")
    assert stack["p_flags"] & 1 == 0
    dynamic = elf.get_section_by_name(".dynamic")
    needed = {tag.needed.partition(".")[0] for tag in dynamic.iter_tags("DT_NEEDED")}
    assert needed <= {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt"}
    assert not [*dynamic.iter_tags("DT_RUNPATH"), *dynamic.iter_tags("DT_RPATH")]


def test_metadata_licences_and_record(reported):
    is_cuda = reported["selector"] == "jax-cuda-plugin"
    with WheelFile(reported["kept"]) as wheel:  # Checks each hash as it reads.
        members = {name: wheel.read(name) for name in wheel.namelist()}
    metadata = Metadata.from_email(only(members, "/METADATA"))
    of_the_package = ["jax>=0.6.2", "jaxlib>=0.6.2", "numpy>=1.26", "scipy>=1.12"]
    requirements = [f"jaxlib-kernels=={metadata.version}"] if is_cuda else of_the_package
    assert [str(each) for each in metadata.requires_dist if not each.marker] == requirements
    optional = {each.name for each in metadata.requires_dist if each.marker}
    libraries = {"nvidia-cublas-cu12", "nvidia-cusolver-cu12"}
    assert optional >= (libraries if is_cuda else {"mkl", "jaxlib-kernels-cuda12"})

    licences = {name: only(members, f"/licenses/{name}") for name in metadata.license_files}
    assert all(len(text) > 1000 for text in licences.values())
    assert licences.pop("LICENSE").lstrip().startswith(b"Apache License")
    linked = {"gcc_runtime", "xla_ffi"}
    linked |= {"cuda", "cuda_math"} if is_cuda else {"mkl"}
    assert {name.split("/")[1] for name in licences} == linked

    record = json.loads(only(members, "/jaxlib-builder.json"))
    assert (record["schema"], set(record["components"])) == (1, linked)
    assert record["components"]["xla_ffi"] == "0.6.2"
    capabilities = "sm_75,compute_80,sm_90,sm_100,compute_120" if is_cuda else None
    assert record["options"].get("cuda_compute_capabilities") == capabilities
