"""Each choice of toolkit, compiler, Python and stamp, through to a wheel that imports."""

import json
import os
import re
import shlex
import shutil
import sys
import zipfile

import pytest
from packaging.metadata import Metadata

from support import BOTH, members_of
from support.clone import toolchain
from support.packages import FILL, package
from support.processes import run
from support.rocm import rocm_path, rocm_path_of_debian_12

ALL = f"{BOTH},jax-rocm-plugin"
NO_CACHE = "--disk_cache="
ONE_KERNEL = ('gpu_library(name = "k", srcs = ["k.cu"])', {"k.cu": FILL})


@pytest.fixture
def build(clone, tmp_path):
    """Builds into a folder of its own. The report's wheels become their paths."""

    def build(*arguments):
        done = clone.run("--json", f"--output_path={tmp_path / 'dist'}", *arguments)
        report = json.loads(done.stdout)
        return [wheel["path"] for wheel in report["wheels"]], report["actions"]["compiled"], done

    return build


def member(wheel, suffix):
    (content,) = [data for name, data in members_of(wheel).items() if name.endswith(suffix)]
    return content


def requirements_of(wheel):
    return list(map(str, Metadata.from_email(member(wheel, "/METADATA")).requires_dist))


def record_of(wheel):
    return json.loads(member(wheel, "/jaxlib-builder.json"))


def verified_code(clone, *wheels):
    """What `verify` finds in the last wheel, having passed them all."""
    report = json.loads(clone.run("verify", "--json", *wheels).stdout)
    (found,) = [each for each in report["wheels"] if each["path"] == wheels[-1]]
    (binary,) = found["elf"].values()
    return {kind: binary[kind] for kind in ("sass", "ptx", "gfx") if binary[kind]}


def unpack(wheels, folder):
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    return {**os.environ, "PYTHONPATH": str(folder)}


def platforms_on_import(wheels, plugin, folder):
    """Imports the package beside stock JAX, with no GPU. A skipped plugin would be an error."""
    script = (
        f"import sys, jaxlib_kernels; module = sys.modules['jaxlib_kernels_{plugin}._kernels'];"
        "print(*{handler[1] for handler in module.handlers()})"
    )
    python = (sys.executable, "-W", "error::RuntimeWarning", "-c", script)
    return run(*python, env=unpack(wheels, folder / "site")).stdout.split()


def test_rocm_joins_cuda_in_one_run_and_compiles_only_its_own_sources(
    clone, build, wheels, tmp_path
):
    targets = "--rocm_amdgpu_targets=gfx1201,gfx950"
    (cpu, cuda, rocm), compiled, done = build(ALL, f"--rocm_path={rocm_path()}", targets, NO_CACHE)
    assert "warning" not in done.stderr
    assert "plugins/gpu/launch.cu" in compiled
    assert len(compiled) == len(set(compiled))
    assert all(re.search("gpu/|rocm/|python_path", source) for source in compiled), compiled
    assert members_of(cpu) == members_of(wheels["jaxlib"])
    assert members_of(cuda) == members_of(wheels["jax-cuda-plugin"])

    assert "/jaxlib_kernels_rocm5-" in rocm
    assert set(verified_code(clone, cpu, rocm)["gfx"]) == {"gfx950", "gfx1201"}
    assert record_of(rocm)["options"]["rocm_math_headers"] == "present"
    assert platforms_on_import([cpu, rocm], "rocm5", tmp_path) == ["ROCM"]

    alone = ("--wheels=jax-rocm-plugin", f"--rocm_path={rocm_path()}", targets, NO_CACHE)
    assert build(*alone)[1] == []
    assert build(*alone, "--rocm_amdgpu_targets=gfx942")[1] == ["plugins/gpu/launch.cu"]

    # With the same HIP, a later ROCm changes the wheel's name and not its code.
    later = shutil.copytree(rocm_path(), tmp_path / "_rocm_sdk_devel", symlinks=True)
    (later / ".info").mkdir()
    (later / ".info" / "version").write_text("10.1.0\n")
    (renamed,), compiled, _ = build(*alone, "--rocm_amdgpu_targets=gfx942", f"--rocm_path={later}")
    assert "/jaxlib_kernels_rocm10-" in renamed
    assert compiled == []
    assert record_of(renamed)["options"]["hip_version"] == "5.7"


def test_debian_12s_usr_lends_only_hips_files_and_lacks_the_math_headers(build, wheels, tmp_path):
    """The manual's route, with the default targets and the package unpacked outside /usr."""
    prefix = shutil.copytree(rocm_path_of_debian_12(), tmp_path / "usr", symlinks=True)
    for name in ("stdint.h", "cstdint", "math.h"):
        (prefix / "include" / name).write_text("#error The whole prefix is on the include path.")
    (rocm,), _, done = build("--wheels=jax-rocm-plugin", f"--rocm_path={prefix}")
    assert "without hipBLAS and hipSOLVER" in done.stderr
    assert record_of(rocm)["options"]["rocm_math_headers"] == "missing"
    assert b"built without hipBLAS and hipSOLVER" in member(rocm, ".so")
    assert platforms_on_import([wheels["jaxlib"], rocm], "rocm5", tmp_path) == ["ROCM"]


HIP_FUNCTIONS = """
#include <hip/hip_fp16.h>
__global__ void Use(unsigned* count, __half* half, double* sum) {
  __syncthreads(), __threadfence_block(), __threadfence(), __threadfence_system();
  *half = hrcp(*half);
  *sum = __uint2float_rz(atomicInc(count, 9)) + __ull2float_rz(atomicDec(count, 9));
  *sum += __ull2double_rz(*count);
}
"""


@pytest.mark.parametrize("headers", [rocm_path_of_debian_12, rocm_path])
def test_the_device_functions_of_hip_5_link_into_code_that_it_loads(fresh_clone, headers):
    choice = (f"--rocm_path={headers()}", "--rocm_amdgpu_targets=gfx90a")
    fresh_clone.run("--wheels=jax-rocm-plugin", "--configure_only", *choice)
    with package(fresh_clone, "hip5", ONE_KERNEL[0], {"k.cu": HIP_FUNCTIONS}):
        fresh_clone.bazel("build", "//hip5:k_device")
    (compiled,) = (fresh_clone.root / "bazel-bin" / "hip5").rglob("*.o")
    # An ELF header for AMD's HSA, in which ABI version 2 means code object version 4.
    assert b"\x7fELF\x02\x01\x01\x40\x02" in compiled.read_bytes()


def test_cuda_13_locked_and_then_as_a_local_toolkit(clone, build, tmp_path):
    one = "--cuda_compute_capabilities=sm_110"
    (cpu, cuda), compiled, _ = build(BOTH, "--cuda_major_version=13", one)
    assert all("gpu/" in source for source in compiled), compiled
    assert "/jaxlib_kernels_cuda13-" in cuda
    assert verified_code(clone, cpu, cuda) == {"sass": ["sm_110"]}
    assert 'nvidia-cublas<14,>=13; extra == "with-cuda"' in requirements_of(cuda)
    assert platforms_on_import([cpu, cuda], "cuda13", tmp_path) == ["CUDA"]
    binary = member(cuda, ".so")

    locked, local = toolchain("cuda", "13.0"), tmp_path / "my cuda"
    target = locked / "targets" / "x86_64-linux"
    layout = {"bin": locked, "nvvm": locked, "include": target, "lib64": target}
    local.mkdir()
    for name, parent in layout.items():
        (local / name).symlink_to(parent / name.removesuffix("64"))
    (_, cuda), _, done = build(BOTH, f"--bazel_options=--repo_env=LOCAL_CUDA_PATH={local}", one)
    assert f"--repo_env=HERMETIC_CUDA_ROOT={local}" in json.loads(done.stdout)["options"]
    assert member(cuda, ".so") == binary


def test_clang_compiles_cuda_for_a_default_list_that_it_knows(clone, build, tmp_path):
    (cpu, cuda), compiled, _ = build(BOTH, "--build_cuda_with_clang", NO_CACHE)
    assert compiled == ["plugins/gpu/launch.cu"]
    code = {"sass": ["sm_75", "sm_80", "sm_90"], "ptx": ["sm_80", "sm_90"]}
    assert verified_code(clone, cpu, cuda) == code
    assert record_of(cuda)["options"]["cuda_compiler"] == "clang"
    assert platforms_on_import([cpu, cuda], "cuda12", tmp_path) == ["CUDA"]


@pytest.mark.thorough
def test_a_newer_clang_compiles_cuda_13(fresh_clone):
    choice = ("--build_cuda_with_clang", "--cuda_version=13.0", "--cuda_compute_capabilities=12.0")
    fresh_clone.run(BOTH, "--configure_only", *choice)
    with package(fresh_clone, "newer", *ONE_KERNEL):
        fresh_clone.bazel("build", "//newer:k_device")
    (compiled,) = (fresh_clone.root / "bazel-bin" / "newer").rglob("*.o")
    listed = run(toolchain("devtools") / "bin" / "cuobjdump", "--list-elf", compiled).stdout
    assert ".sm_120." in listed


def test_a_local_clang_compiles_host_and_device_sources(fresh_clone, tmp_path):
    wrapper = tmp_path / "it's clang++"
    clang = shlex.quote(str(toolchain("clang") / "bin" / "clang++"))
    wrapper.write_text(f'#!/usr/bin/env sh\nexec {clang} -DWRAPPED "$@"\n')
    wrapper.chmod(0o755)
    proof = "#include <string>\nstatic_assert(WRAPPED);\n"
    files = {"k.cu": proof + FILL, "main.cc": proof + 'int main() { return std::stoi("0"); }'}
    rules = ONE_KERNEL[0] + '\ncc_binary(name = "main", srcs = ["main.cc"], deps = [":k"])'
    one = "--cuda_compute_capabilities=sm_80"
    fresh_clone.run(BOTH, "--configure_only", f"--clang_path={wrapper}", one)
    with package(fresh_clone, "local", rules, files):
        fresh_clone.bazel("run", "//local:main")
    assert b"libstdc++.so" not in (fresh_clone.root / "bazel-bin" / "local" / "main").read_bytes()


@pytest.mark.thorough
def test_a_stamp_renames_the_wheels_and_compiles_nothing(clone, build):
    variables = {"TYPE": "custom", "BUILD_DATE": "2025-01-31", "GIT_HASH": "00abcdef1234"}
    options = [f"--bazel_options=--repo_env=ML_WHEEL_{k}={v}" for k, v in variables.items()]
    (cpu, cuda), compiled, _ = build(BOTH, NO_CACHE, *options)
    version = "0.1.0.dev20250131+abcdef123"
    assert compiled == []
    assert f"-{version}-" in cpu
    assert f"jaxlib-kernels=={version}" in requirements_of(cuda)
    assert f'jaxlib-kernels-cuda13[with-cuda]=={version}; extra == "cuda13"' in requirements_of(cpu)
