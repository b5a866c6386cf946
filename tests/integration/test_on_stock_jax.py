"""Installs both wheels beside stock JAX in a clean environment, and runs the kernels there."""

import json
import os
import re
import sys
import venv
from pathlib import Path

import pytest

from support import CHECKOUT
from support.clone import run

HAS_GPU = Path("/dev/nvidiactl").exists()
# jaxlib 0.6.2 was published for Python 3.13 and older.
JAX_VERSIONS = {"newest": ""} | ({"oldest": "==0.6.2"} if sys.version_info < (3, 14) else {})


@pytest.fixture(scope="module", params=JAX_VERSIONS)
def python(request, wheels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock-jax")
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    jax = ("jax[cuda12]" if HAS_GPU else "jax") + JAX_VERSIONS[request.param]
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "install", "--no-compile", jax, "pytest", *wheels.values())
    return python


def test_the_kernels_match_jax(python):
    environment = {**os.environ, "REQUIRE_GPU": "1" if HAS_GPU else ""}
    pytest_there = (python, "-I", "-m", "pytest", "-p", "no:cacheprovider", "-q")
    summary = run(*pytest_there, CHECKOUT / "tests" / "kernels", env=environment).stdout
    passed, skipped = re.search(r"(\d+) passed(?:, (\d+) skipped)?", summary).groups()
    assert skipped == (None if HAS_GPU else passed)


SPY = """
import json, jax
calls, register = [], jax.ffi.register_ffi_target
def spy(name, capsule, platform):
    calls.append([platform, name])
    register(name, capsule, platform=platform)
jax.ffi.register_ffi_target = spy
from jaxlib_kernels import linalg
with jax.default_device(jax.devices("cpu")[0]):
    assert linalg.lu_pivots_to_permutation(jax.numpy.array([1, 1]), 2).tolist() == [1, 0]
print(json.dumps(sorted(calls)))
"""
TARGETS = ["jaxlib_kernels.lu_pivots_to_permutation", "jaxlib_kernels.threefry2x32"]


def test_the_plugin_is_found_by_entry_point_and_imports_without_a_driver(python):
    done = run(python, "-I", "-W", "error::RuntimeWarning", "-c", SPY)
    assert json.loads(done.stdout) == [[p, name] for p in ("CUDA", "cpu") for name in TARGETS]


def test_a_plugin_of_another_version_is_skipped_with_a_warning(python):
    (metadata,) = python.parents[1].glob("lib/*/site-packages/jaxlib_kernels_cuda12-*/METADATA")
    original = metadata.read_text()
    metadata.write_text(re.sub(r"\nVersion: .*", "\nVersion: 0.0.1", original))
    try:
        done = run(python, "-I", "-c", SPY)
    finally:
        metadata.write_text(original)
    assert "Skipping jaxlib-kernels-cuda12: it is version 0.0.1" in done.stderr
    assert json.loads(done.stdout) == [["cpu", name] for name in TARGETS]


def test_two_handlers_of_one_name_are_refused_before_xla_sees_them(python):
    code = """
from jaxlib_kernels import _kernels, _loader
handlers = _kernels.handlers()
_kernels.handlers = lambda: handlers * 2
_loader.register_handlers("0")
"""
    assert "has 2 cpu handlers named" in run(python, "-I", "-c", code, status=1).stderr
