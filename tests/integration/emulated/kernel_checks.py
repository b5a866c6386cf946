"""What test_aarch64.py runs under qemu. NumPy gives the references, since compiling is slow."""

import platform
import subprocess
import sys

import jax
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import jaxlib_kernels
from jaxlib_kernels import blas, linalg, prng, solver, sparse

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)

# Matrices of up to 16 rows go through SIMD lanes, and larger ones through LAPACK.
MATRICES = pytest.mark.parametrize(("n", "dtype"), [(5, "f4"), (5, "f8"), (20, "f8")])


def call(function, *arguments):
    return jax.tree.map(np.asarray, jax.jit(function)(*arguments))


def normal(*shape, dtype="f8"):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2000 * np.finfo(actual.dtype).eps)


def test_this_process_and_its_subprocesses_are_aarch64():
    code = "import platform, sys; print(platform.machine(), sys.prefix)"
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert (platform.machine(), said) == ("aarch64", f"aarch64 {sys.prefix}\n")


def test_the_cuda_plugin_imports_and_x86_code_is_left_out():
    info = jaxlib_kernels.build_info()
    assert (info["avx"], info["mkl"], info["lapack"]) == (False, False, "scipy")
    assert "error" not in info["plugins"]["cuda12"]


def test_threefry2x32():
    words = [np.full(1001, word, "u4") for word in (0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3)]
    halves = call(prng.threefry2x32, *words)
    assert [set(half.tolist()) for half in halves] == [{0xC4923A9C}, {0x483DF7A0}]


def test_lu_pivots_to_permutation():
    pivots = np.array([[2, 2, 3], [0, 3, 2]], "i4")
    found = call(lambda each: linalg.lu_pivots_to_permutation(each, 4), pivots)
    assert found.tolist() == [[2, 0, 3, 1], [0, 3, 2, 1]]


def test_cholesky_update():
    r, w = np.triu(normal(9, 9)), normal(9)
    updated = call(linalg.cholesky_update, r, w)
    assert_close(updated.T @ updated, r.T @ r + np.outer(w, w))
    assert not np.tril(updated, -1).any()


def test_csr_matvec():
    matrix, x = scipy.sparse.csr_array(np.triu(normal(7, 9))), normal(9)
    found = call(sparse.csr_matvec, matrix.data, matrix.indices, matrix.indptr, x)
    assert_close(found, matrix @ x)


@MATRICES
def test_lu(n, dtype):
    matrices = normal(11, n, n, dtype=dtype)
    factors, pivots, _ = call(blas.lu, matrices)
    expected = [scipy.linalg.lu_factor(matrix) for matrix in matrices]
    assert_close(factors, [each[0] for each in expected])
    np.testing.assert_array_equal(pivots, [each[1] for each in expected])


@MATRICES
def test_eigh(n, dtype):
    matrices = normal(11, n, n, dtype=dtype)
    matrices = matrices + matrices.swapaxes(1, 2)
    values, vectors = call(solver.eigh, matrices)
    assert_close(values, np.linalg.eigvalsh(matrices))
    assert_close(vectors * values[:, None] @ vectors.swapaxes(1, 2), matrices)
