"""The kernel tests against CUDA's host code, on a mock device with mock libraries.

That covers layouts, pivots, workspaces, splitting and handles. It says nothing of the real
libraries, nor of device code beyond the arithmetic that it shares with the host.
"""

import os
import shutil
import sys
import zipfile

import pytest

from support import BOTH, CHECKOUT
from support.processes import run

PACKAGE = "tests/integration/mock_gpu"


@pytest.fixture(scope="module")
def environment(fresh_clone, wheels, tmp_path_factory):
    """For a Python whose `jaxlib_kernels` has the mock's extension."""
    fresh_clone.run(BOTH, "--configure_only")
    fresh_clone.bazel("build", f"//{PACKAGE}:extension")
    site = tmp_path_factory.mktemp("mock-gpu")
    with zipfile.ZipFile(wheels["jaxlib"]) as wheel:
        wheel.extractall(site)
    (extension,) = site.glob("jaxlib_kernels/*.so")
    shutil.copyfile(fresh_clone.root / "bazel-bin" / PACKAGE / "libextension.so", extension)
    return os.environ | {"PYTHONPATH": str(site), "JAX_PLATFORMS": "cpu"}


@pytest.mark.parametrize(
    ("cusolver", "wanted"),
    [
        ("new", "test_blas or test_solver or test_factors_the_updated_matrix"),
        ("old", "test_a_batch_for and test_solver or test_singular_repeated"),
    ],
    ids=["syevBatched", "Jacobi"],
)
def test_results(environment, cusolver, wanted):
    pytest_there = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-q")
    chosen = ("-k", f"({wanted}) and not gpu")
    environment = environment | {"MOCK_CUSOLVER": cusolver}
    run(*pytest_there, *chosen, cwd=CHECKOUT / "tests" / "kernels", env=environment)


def test_without_syevbatched_jacobi_stops_at_32_rows(environment):
    """Each of the mock's two routines refuses the sizes that belong to the other."""
    code = """
import numpy as np
from jaxlib_kernels import solver
for rows, dtype in [(32, "f4"), (33, "f4"), (33, "f8")]:
    halves = np.random.default_rng(0).normal(size=(3, rows, rows)).astype(dtype)
    matrices = halves + halves.swapaxes(1, 2)
    values, vectors = map(np.asarray, solver.eigh(matrices))
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrices), atol=1e-3)
    np.testing.assert_allclose(matrices @ vectors, vectors * values[:, None], atol=1e-3)
"""
    environment = environment | {"MOCK_CUSOLVER": "old", "JAX_ENABLE_X64": "1"}
    run(sys.executable, "-c", code, env=environment)


def test_each_stream_has_one_handle_for_calls_in_turn(environment):
    code = """
import numpy as np
from jaxlib_kernels import blas
for dtype in ["f4", "f8"] * 3:  # The mock gives each type a stream.
    blas.lu(np.eye(3, dtype=dtype))[0].block_until_ready()
"""
    environment = environment | {"MOCK_CUSOLVER": "new", "JAX_ENABLE_X64": "1"}
    assert run(sys.executable, "-c", code, env=environment).stderr.count("created a handle") == 2


def test_a_missing_library_is_a_python_error(environment, tmp_path):
    code = "from jaxlib_kernels import solver; print(solver.eigh([[1.0]]))"
    environment = environment | {"JAXLIB_KERNELS_CUSOLVER_LIBRARY": str(tmp_path / "absent.so")}
    error = run(sys.executable, "-c", code, env=environment, status=1).stderr
    assert f"Cannot load cusolver: {tmp_path}/absent.so" in error
    assert "[with-cuda]" in error
