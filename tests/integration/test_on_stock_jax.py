"""Installs both wheels beside stock JAX in a clean environment, and runs the kernels there."""

import json
import os
import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import CHECKOUT, members_of
from support.clone import toolchain
from support.processes import run

HAS_GPU = Path("/dev/nvidiactl").exists()
# On an older Python, pip would settle for an older jax than the newest.
NEW_PYTHON = "3.15"
# The same two wheels are tested on each of these Pythons, with that jax.
JAX_BY_PYTHON = {NEW_PYTHON: "", "3.11": "==0.6.2", "3.14-ft": ""}
USE_LAPACK = ["test_blas.py", "test_solver.py"]
# These are slow, and test_gpu_kit.py runs them on the newest jax.
TRANSFORMS = ["test_derivatives.py", "test_sharding.py"]
WITHOUT_MKL = {"JAXLIB_KERNELS_MKL_LIBRARY": ""}
KERNELS = [
    "cholesky_update",
    "csr_matvec",
    "eigh",
    "lu",
    "lu_pivots_to_permutation",
    "threefry2x32",
]
TARGETS = [f"jaxlib_kernels.{kernel}" for kernel in KERNELS]


def install(interpreter, requirements, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock-jax")
    # With one cache beside them, the environments share MKL's gigabyte by hard links.
    uv = (sys.executable, "-m", "uv", "--cache-dir", folder.parent / "uv-cache")
    run(*uv, "venv", "--python", interpreter, folder)
    python = folder / "bin" / "python"
    run(*uv, "pip", "install", "--python", python, *requirements)
    return python


def for_the_tests(wheels, jax_version=""):
    jax = ("jax[cuda12]" if HAS_GPU else "jax") + jax_version
    return jax, "pytest", f"{wheels['jaxlib']}[with-mkl]", wheels["jax-cuda-plugin"]


def locked(python):
    version, free_threaded, _ = python.partition("-ft")
    return toolchain(f"python{free_threaded}", version) / "bin" / "python3"


@pytest.fixture(scope="module")
def python(wheels, tmp_path_factory):
    return install(locked(NEW_PYTHON), for_the_tests(wheels), tmp_path_factory)


@pytest.fixture(scope="module", params=JAX_BY_PYTHON)
def each_python(request, wheels, tmp_path_factory):
    if request.param == NEW_PYTHON:
        return request.getfixturevalue("python")
    requirements = for_the_tests(wheels, JAX_BY_PYTHON[request.param])
    return install(locked(request.param), requirements, tmp_path_factory)


def execute(python, code, status=0, **environment):
    options = {"env": os.environ | environment, "status": status}
    return run(python, "-I", "-W", "always::RuntimeWarning", "-c", code, **options)


def build_info(python, **environment):
    code = "import json, jaxlib_kernels; print(json.dumps(jaxlib_kernels.build_info()))"
    return json.loads(execute(python, code, **environment).stdout)


def run_kernel_tests(python, *arguments, **environment):
    environment |= {
        "REQUIRE_GPU": "1" if HAS_GPU else "",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Two runs share the GPU.
    }
    environment = os.environ | environment
    pytest_there = (python, "-I", "-m", "pytest", "-p", "no:cacheprovider", "-q")
    summary = run(
        *pytest_there, *arguments, cwd=CHECKOUT / "tests" / "kernels", env=environment
    ).stdout
    passed, skipped = re.search(r"(\d+) passed(?:, (\d+) skipped)?", summary).groups()
    assert skipped == (None if HAS_GPU else passed)


@contextmanager
def edited(python, pattern, old, new):
    """Changes an installed file, but not the other links to it."""
    (path,) = python.parents[1].glob(f"lib/*/site-packages/{pattern}")
    original = path.rename(path.with_suffix(".original"))
    path.write_text(re.sub(old, new, original.read_text()))
    try:
        yield
    finally:
        original.replace(path)


def test_the_readmes_example_needs_only_the_wheels_on_the_newest_jax(wheels, tmp_path_factory):
    python = install(locked(NEW_PYTHON), wheels.values(), tmp_path_factory)
    (example,) = re.findall(
        r"(?m)^python -c .*jaxlib_kernels.*", (CHECKOUT / "README.md").read_text()
    )
    assert "[1., 1.]" in execute(python, shlex.split(example)[2]).stdout

    listing = ("index", "versions", "--ignore-requires-python", "jax")
    newest = re.search(r"jax \((.+)\)", run(sys.executable, "-m", "pip", *listing).stdout)[1]
    installed = execute(python, "import jax; print(jax.__version__)").stdout.strip()
    assert installed == newest, "The newest jax needs a later NEW_PYTHON."


def test_the_kernels_match_jax_with_and_without_mkl(each_python):
    with ThreadPoolExecutor() as threads:
        others = [f"--ignore={file}" for file in USE_LAPACK + TRANSFORMS]
        meanwhile = threads.submit(run_kernel_tests, each_python, *others)
        run_kernel_tests(each_python, *USE_LAPACK, **WITHOUT_MKL)
        run_kernel_tests(each_python, *USE_LAPACK, "-k", "for_lapack")
        meanwhile.result()


def test_each_instruction_set_of_this_machine_solves_small_matrices(python):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "baseline": set(),
        "avx2": {"avx2", "fma"},
        "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    }
    *others, best = (name for name, needed in needs.items() if needed <= flags)
    assert build_info(python, JAXLIB_BUILDER_MAX_SIMD="")["simd"] == best
    for name in others:  # The test above has run the best.
        assert build_info(python, JAXLIB_BUILDER_MAX_SIMD=name)["simd"] == name
        chosen = "test_small_matrices.py", *USE_LAPACK, "-k", "small_matrices or test_matches_jax"
        run_kernel_tests(python, *chosen, JAXLIB_BUILDER_MAX_SIMD=name)


def test_an_unknown_instruction_set_is_an_error_that_lists_the_known(python):
    code = "import numpy, jaxlib_kernels; print(jaxlib_kernels.blas.lu(numpy.eye(2)))"
    refusal = execute(python, code, status=1, JAXLIB_BUILDER_MAX_SIMD="sse").stderr
    assert "JAXLIB_BUILDER_MAX_SIMD must be baseline, avx2, avx512 or empty" in refusal


@pytest.mark.parametrize("each_python", ["3.11"], indirect=True)
def test_derivatives_and_sharding_on_the_oldest_jax(each_python):
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda file: run_kernel_tests(each_python, file), TRANSFORMS))


def test_a_free_threaded_python_keeps_its_gil_off(each_python):
    code = """
import sys, sysconfig, numpy, jaxlib_kernels
jaxlib_kernels.solver.eigh(numpy.eye(20))[0].block_until_ready()
print(not sysconfig.get_config_var("Py_GIL_DISABLED") or not sys._is_gil_enabled())
"""
    assert execute(each_python, code).stdout == "True\n"


def test_mkl_gets_the_larger_matrices_whatever_its_integer_setting(python):
    code = """
import numpy as np
from jaxlib_kernels import blas, solver
for n in (512, 513):
    assert blas.lu(np.eye(n, dtype="f4")[::-1])[2].tolist() == list(range(n))[::-1]
for n in (128, 129):
    solver.eigh(np.eye(n, dtype="f4"))[0].block_until_ready()
"""
    log = execute(python, code, MKL_VERBOSE="1", MKL_INTERFACE_LAYER="ILP64").stdout
    calls = re.findall(r"MKL_VERBOSE (SGETRF|SSYEVD)\w*\([A-Z,]*(\d+)", log)
    assert calls == [("SGETRF", "513"), ("SSYEVD", "129")]


def test_build_info(python):
    assert build_info(python, **WITHOUT_MKL)["lapack"] == "scipy"
    info = build_info(python)
    summary = [info[key] for key in ("target_cpu_features", "avx", "mkl", "lapack", "ffi_version")]
    assert summary == ["release", True, True, "mkl", "0.1"]
    assert Path(info["libraries"]["mkl"]["path"]).resolve().is_relative_to(python.parents[1])
    cuda = info["plugins"]["cuda12"]
    assert "sm_90" in cuda["options"]["cuda_compute_capabilities"]
    for name, soname in {"cublas": "libcublas.so.12", "cusolver": "libcusolver.so.11"}.items():
        assert soname in (cuda["libraries"][name]["path"] or cuda["libraries"][name]["error"])


SPY = """
import atexit, json, jax
calls, register = [], jax.ffi.register_ffi_target
def spy(name, capsule, platform):
    if name.startswith("jaxlib_kernels."):
        calls.append([platform, name])
    register(name, capsule, platform=platform)
jax.ffi.register_ffi_target = spy
atexit.register(lambda: print(json.dumps(sorted(calls))))
from jaxlib_kernels import linalg
with jax.default_device(jax.devices("cpu")[0]):
    assert linalg.lu_pivots_to_permutation(jax.numpy.array([1, 1]), 2).tolist() == [1, 0]
"""


def test_the_plugin_is_found_by_entry_point_and_imports_without_a_driver(python):
    done = execute(python, SPY)
    assert "RuntimeWarning" not in done.stderr
    assert json.loads(done.stdout) == [[p, name] for p in ("CUDA", "cpu") for name in TARGETS]


def test_a_plugin_of_another_version_is_skipped_with_a_warning(python):
    with edited(python, "jaxlib_kernels_cuda12-*/METADATA", "\nVersion: .*", "\nVersion: 0.0.1"):
        done = execute(python, SPY)
    assert "Skipping jaxlib-kernels-cuda12: it is version 0.0.1" in done.stderr
    assert json.loads(done.stdout) == [["cpu", name] for name in TARGETS]


@pytest.mark.parametrize(("jax_has", "skipped"), [("cuda12", "cuda13"), ("cuda13", "cuda12")])
def test_of_two_plugins_for_one_platform_the_one_that_jax_has_is_used(
    python, wheels, tmp_path, jax_has, skipped
):
    for name, content in members_of(wheels["jax-cuda-plugin"]).items():
        path = tmp_path / name.replace("cuda12", "cuda13")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if name.endswith(".so") else content.replace(b"cuda12", b"cuda13"))
    (tmp_path / f"jax_{jax_has}_plugin-1.dist-info").mkdir()
    done = execute(python, f"import sys; sys.path.append({str(tmp_path)!r})\n{SPY}")
    assert f"Skipping jaxlib-kernels-{skipped}: jaxlib_kernels_{jax_has} already" in done.stderr
    assert json.loads(done.stdout) == [[p, name] for p in ("CUDA", "cpu") for name in TARGETS]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("jaxlib/include/xla/ffi/api/c_api.h", r"API_MINOR \d+", "API_MINOR 0"), "version 0.0"),
        (("jaxlib_kernels-*/jaxlib-builder.json", '"0.6.2"', '"9.0.0"'), "is older than 9.0.0"),
    ],
)
def test_nothing_is_registered_with_too_old_an_ffi(python, edit, reason):
    with edited(python, *edit):
        done = execute(python, SPY, status=1)
    assert re.search(f"ImportError: jaxlib_kernels needs version 0.1 .*{reason}", done.stderr)
    assert json.loads(done.stdout) == []


def test_a_scipy_with_64_bit_integers_is_refused(python):
    code = """
import scipy
from jaxlib_kernels import blas
scipy.show_config = lambda mode: {"Build Dependencies": {"blas": {"cython blas ilp64": True}}}
blas.lu([[1.0]])
"""
    assert "cython_lapack takes 64-bit integers" in execute(python, code, status=1).stderr


def test_two_handlers_of_one_name_are_refused_before_xla_sees_them(python):
    code = """
from jaxlib_kernels import _kernels, _loader
handlers = _kernels.handlers()
_kernels.handlers = lambda: handlers * 2
_loader.register_handlers("0")
"""
    assert "has 2 cpu handlers named" in execute(python, code, status=1).stderr
