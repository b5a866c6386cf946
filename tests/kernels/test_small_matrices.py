"""The CPU's SIMD lanes, with the instruction set that `build_info()["simd"]` names."""

import jax
import numpy as np
import pytest
import scipy.linalg

from jaxlib_kernels import blas, solver

# Two sets of the most lanes, and part of a third.
BATCH = 35


@pytest.fixture(autouse=True)
def _only_on_the_cpu(platform):
    """The lanes are the CPU's, so the GPU's turn runs there too."""
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 3), (2, 2), (3, 3), (4, 4), (5, 2), (7, 9), (16, 16)]
)
def test_lu_is_lapacks(shape, normal, assert_close):
    a = normal(BATCH, *shape)
    factors, pivots, permutations = map(np.asarray, blas.lu(a))
    getrf = scipy.linalg.get_lapack_funcs("getrf", [a])
    for i, matrix in enumerate(a):
        expected, swaps, _ = getrf(matrix)
        rows = list(range(len(matrix)))
        for row, other in enumerate(swaps):
            rows[row], rows[other] = rows[other], rows[row]
        assert (pivots[i].tolist(), permutations[i].tolist()) == (swaps.tolist(), rows)
        assert_close(factors[i], expected, ulps=8 * max(shape) ** 2)


def hard_matrices(normal, n, dtype):
    """Returns symmetric matrices that split, repeat eigenvalues, or span the type's range."""
    a, limits, grades = normal(BATCH, n, n), np.finfo(dtype), np.logspace(0, -12, n)
    kinds = [
        a,
        np.round(a / 2),
        a[:, :1] * a[:, :1].swapaxes(1, 2),
        a * grades * grades[:, None],
        a * grades[::-1] * grades[::-1, None],
        a * np.logspace(-30, 30, BATCH)[:, None, None],
        np.sign(a) * (limits.max / (2 * n)),
        np.sign(a) * (limits.tiny * 1e4),
        [np.zeros((n, n)), np.ones((n, n)), np.eye(n, k=1) + np.diag(abs(np.arange(n) - n // 2))],
    ]
    a = np.concatenate(kinds).astype(dtype)
    return np.triu(a) + np.triu(a, 1).swapaxes(1, 2)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 16])
def test_eigh_of_hard_matrices(n, normal, dtype):
    a = hard_matrices(normal, n, dtype)
    values, vectors = (np.asarray(part, np.float64) for part in solver.eigh(a))
    scale = np.maximum(np.abs(a).max((1, 2), keepdims=True), np.finfo(dtype).tiny).astype("f8")
    a, values = a / scale, values / scale[:, 0]
    tolerance = {"rtol": 0, "atol": 8 * (n + 2) * np.finfo(dtype).eps}
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a), **tolerance)
    np.testing.assert_allclose(a @ vectors, vectors * values[:, None], **tolerance)
    np.testing.assert_allclose(vectors.swapaxes(1, 2) @ vectors - np.eye(n), 0, **tolerance)


def test_eigh_keeps_the_digits_of_a_block_far_below_the_rest(dtype):
    block = np.array([[2, 1], [1, 2]])
    values, _ = solver.eigh(scipy.linalg.block_diag(block, block * 1e-15).astype(dtype))
    np.testing.assert_allclose(values, [1e-15, 3e-15, 1, 3], rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("kernel", [blas.lu, solver.eigh])
@pytest.mark.parametrize("n", [4, 16])
def test_a_matrix_alone_gets_the_same_bits_as_in_a_batch(kernel, n, normal, dtype):
    a = np.random.default_rng(0).permutation(hard_matrices(normal, n, dtype))[:BATCH]
    a[9, 1, 2], a[-1, 0, 0] = np.nan, np.inf
    together = [np.asarray(part) for part in kernel(a)]
    for i, matrix in enumerate(a):
        for alone, part in zip(kernel(matrix), together, strict=True):
            assert np.asarray(alone).tobytes() == part[i].tobytes()


def test_a_long_batch_of_4x4_gives_the_answers_of_a_short_one(normal):
    a = normal(40, 4, 4)
    for of_few, of_all in zip(solver.eigh(a[:3]), solver.eigh(a), strict=True):
        np.testing.assert_array_equal(of_few, of_all[:3])
