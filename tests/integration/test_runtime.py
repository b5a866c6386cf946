"""Lazy libraries and the CPU check, as another project's wheel gets them from the runtime."""

import json
import os
import shutil
import sys
import zipfile

import pytest

from support import BOTH, CHECKOUT
from support.clone import toolchain
from support.cpu_check import CPU_CHECK
from support.debian import debian_tree
from support.processes import run

PACKAGE = "tests/integration/sample_kernels"
SONAME = "libtiny.so.7"


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def built(fresh_clone, first_builds, tmp_path_factory):
    """A folder with the sample's wheel unpacked in site/, and the small library in lib/."""
    fresh_clone.run(BOTH, "--configure_only")
    fresh_clone.bazel("build", f"//{PACKAGE}:wheel", f"//{PACKAGE}:{SONAME}")
    outputs, folder = fresh_clone.root / "bazel-bin" / PACKAGE, tmp_path_factory.mktemp("sample")
    unpack(*outputs.glob("wheel/*.whl"), folder / "site")
    (folder / "lib").mkdir()
    shutil.copy(outputs / SONAME, folder / "lib")
    return folder


def python(built, code, *, under=(), status=0, **environment):
    environment = os.environ | {"PYTHONPATH": str(built / "site")} | environment
    return run(*under, sys.executable, "-c", code, env=environment, status=status)


CALLS = """
import sample_kernels
for function in ("Scale", "newest", "Unreleased"):
    try:
        print(sample_kernels.call(function))
    except Exception as error:
        print(str(error).splitlines()[0])
"""
WHERE = "from sample_kernels._loader import load_library; print(load_library('tiny'))"


def test_a_stub_calls_its_function_or_names_it(built):
    scale, newest, absent = python(built, CALLS, TINY_ROOT=str(built)).stdout.splitlines()
    assert scale == newest == "42.0"
    assert f"{built}/lib/{SONAME} has no function tinyUnreleased" in absent


def test_a_missing_library_is_named_on_use_and_not_on_import(built):
    done = python(built, CALLS + WHERE, status=1)
    errors = [*done.stdout.splitlines(), done.stderr.splitlines()[-1]]
    assert len(errors) == 4
    assert errors[-1].startswith("ImportError")
    for error in errors:
        assert f"Cannot load tiny: {SONAME}" in error
        assert 'Install "tiny", 100% {of it}.' in error


@pytest.mark.thorough
def test_the_environment_comes_before_pip_and_pip_before_the_system(built, tmp_path):
    site, in_pip = tmp_path / "python" / "site", tmp_path / SONAME
    metadata = site / "tiny_abi7-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: tiny-abi7\nVersion: 1\n")
    (metadata / "RECORD").write_text(f"../../{SONAME},,\n")
    shutil.copy(built / "lib" / SONAME, in_pip)
    chosen = shutil.copy(in_pip, tmp_path / "chosen é.so")

    environment = {}
    for more, expected in [
        ({"LD_LIBRARY_PATH": str(built / "lib")}, built / "lib" / SONAME),
        ({"PYTHONPATH": f"{built / 'site'}:{site}"}, in_pip),
        ({"SAMPLE_KERNELS_TINY_LIBRARY": str(chosen)}, chosen),
    ]:
        environment |= more
        assert expected.samefile(python(built, WHERE, **environment).stdout.strip())


@pytest.fixture(scope="module")
def qemu():
    return shutil.which("qemu-x86_64") or debian_tree("qemu", "qemu-user") / "bin" / "qemu-x86_64"


def test_an_avx_wheel_raises_import_error_without_avx(built, wheels, qemu, tmp_path):
    sites = {"sample_kernels": built / "site", "jaxlib_kernels": unpack(wheels["jaxlib"], tmp_path)}
    for package, site in sites.items():
        options = {"under": (qemu, "-cpu", "Nehalem"), "status": 1, "PYTHONPATH": str(site)}
        error = python(built, f"import {package}", **options).stderr.splitlines()[-1]
        assert error.startswith("ImportError")
        assert "this CPU lacks: AVX. Build it with --target_cpu_features=default" in error


@pytest.mark.parametrize(
    ("march", "cpu", "missing"),
    [
        ("x86-64", "qemu64,-sse3", ""),
        ("sandybridge", "SandyBridge", ""),
        ("sandybridge", "SandyBridge,-xsave", "AVX"),  # As when the system saves no AVX state.
        ("haswell", "IvyBridge", "LZCNT, MOVBE, BMI, BMI2, FMA, AVX2"),
        ("x86-64-v4", "Haswell", "AVX512F, AVX512DQ, AVX512CD, AVX512BW, AVX512VL"),
    ],
)
def test_the_check_names_what_a_cpu_lacks(qemu, tmp_path, march, cpu, missing):
    assert json.loads(run(qemu, "-cpu", cpu, cpu_check(march, tmp_path)).stdout)[1] == missing


def test_a_native_check_passes_here_and_runs_on_the_oldest_cpu(qemu, tmp_path):
    check = cpu_check("native", tmp_path)
    required, missing = json.loads(run(check).stdout)
    assert ("AVX" in required, missing) == (True, "")
    assert "AVX" in json.loads(run(qemu, "-cpu", "qemu64,-sse3", check).stdout)[1]


def cpu_check(march, folder):
    """The check alone, as a program: a wheel for each CPU would take minutes."""
    clang = toolchain("clang")
    (gcc,) = clang.glob("lib/gcc/*/*")
    driver = (clang / "bin" / "clang", "--no-default-config", "--target=x86_64-conda-linux-gnu")
    paths = (f"--gcc-install-dir={gcc}", f"--sysroot={clang}/sysroot", f"-I{CHECKOUT}")
    options = (
        "-fuse-ld=lld",
        "-static-libgcc",
        "-fno-exceptions",
        "-fno-threadsafe-statics",
        "-O3",
        f"-include{CHECKOUT}/toolchains/cc/cpu_note_x86_64.h",
        f"-march={march}",
    )
    run(*driver, *paths, *options, "-xc++", "-", "-o", folder / "check", input=CPU_CHECK)
    return folder / "check"
