import concurrent.futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxlib_kernels import solver

# On the CPU the first goes through SIMD lanes and the second through the code for medium sizes.
SIZES = [4, 20]


def assert_decomposes(a, result):
    """Signs and the bases of repeated eigenvalues are arbitrary, so this checks the definition."""
    assert [part.dtype for part in result] == [a.dtype] * 2
    n = a.shape[-1]
    tolerance = {"rtol": 0, "atol": 8 * (n + 2) * np.finfo(a.dtype).eps}
    scale = np.abs(a).max((-2, -1), keepdims=True).astype(np.float64)
    scale[scale == 0] = 1
    symmetric = (a / scale + a.swapaxes(-1, -2) / scale) / 2
    values, vectors = np.asarray(result[0]) / scale[..., 0], np.asarray(result[1], np.float64)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(symmetric), **tolerance)
    np.testing.assert_allclose(symmetric @ vectors, vectors * values[..., None, :], **tolerance)
    np.testing.assert_allclose(vectors.swapaxes(-1, -2) @ vectors - np.eye(n), 0, **tolerance)


@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 2, 2), (2, 5, 7, 7), (11, 16, 16), (40, 17, 17), (3, 130, 130)]
)
def test_matches_jax(shape, normal, assert_close):
    a = normal(*shape)  # Both take the symmetric part.
    ours = solver.eigh(a)
    assert_decomposes(a, ours)
    assert_close(ours[0], jnp.linalg.eigh(a)[0], ulps=32 * shape[-1])


def test_a_matrix_too_large_for_our_own_code(normal):
    a = normal(513, 513)
    assert_decomposes(a, solver.eigh(a))


def test_a_batch_for_several_threads_and_library_calls(normal):
    a = normal(40_003, 4, 4)
    assert_decomposes(a, solver.eigh(a))


def test_calls_from_several_threads(normal):
    batches = normal(8, 2000, 4, 4)
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda a: jax.block_until_ready(solver.eigh(a)), batches))
    assert_decomposes(batches, [np.stack(part) for part in zip(*results, strict=True)])


@pytest.mark.parametrize("n", SIZES)
def test_under_jit_and_vmap(n, normal):
    a = normal(n, 3, n, 2)
    assert_decomposes(a.transpose(1, 3, 0, 2), jax.jit(jax.vmap(jax.vmap(solver.eigh, 2), 1))(a))


@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 0, 0), (0, 20, 20)])
def test_empty(shape):
    assert [part.shape for part in solver.eigh(np.zeros(shape))] == [shape[:-1], shape]


@pytest.mark.parametrize("n", [*SIZES, 64])  # rocSOLVER changes its method at 59.
def test_singular_repeated_graded_and_extreme(n, normal, dtype):
    q, limits = np.linalg.qr(normal(n, n))[0], np.finfo(dtype)
    cases = [
        np.zeros((n, n)),
        np.eye(n),
        np.ones((n, n)),
        np.diag(np.arange(n, 0, -1)),
        q * (np.arange(n) // (n // 2)) @ q.T,
        q * np.logspace(0, -20, n) @ q.T,
        normal(n, n) * np.outer(*[np.logspace(0, -18, n)] * 2),
        normal(n, n) * np.outer(*[np.logspace(-150, 0, n)] * 2),
        np.diag(np.abs(np.arange(n) - n // 2)) + 2 * np.eye(n, k=1),
        np.eye(n, k=1),
        np.sign(normal(n, n)) * (limits.max / (2 * n)),
        np.sign(normal(n, n)) * (limits.tiny * 1e4),
    ]
    a = np.array(cases, dtype)
    assert_decomposes(a, solver.eigh(a))


def test_an_answer_does_not_depend_on_the_rest_of_the_batch(normal):
    a, b = normal(9, 4, 4), normal(9, 4, 4)
    b[5] = a[0]
    for one, other in zip(solver.eigh(a), solver.eigh(b), strict=True):
        np.testing.assert_array_equal(one[0], other[5])


def with_nan_and_infinity(a):
    a[1], a[2, 0, 0], a[3, 1, 2], a[8, 3, 1] = np.nan, np.nan, np.nan, np.inf
    return a


@pytest.mark.parametrize("n", SIZES)
def test_nan_and_infinity_stay_in_their_matrix(n, normal):
    a = with_nan_and_infinity(normal(9, n, n))
    values, vectors = map(np.asarray, solver.eigh(a))
    finite = np.isfinite(a).all((1, 2))
    assert (np.isnan(values).any(1) == ~finite).all()
    assert_decomposes(a[finite], (values[finite], vectors[finite]))


def test_matrices_large_enough_for_lapack(normal):
    a = normal(3, 130, 130)
    a[1, 5, 5] = np.nan
    values, vectors = map(np.asarray, solver.eigh(a))
    assert np.isnan(values[1]).any()
    assert_decomposes(a[::2], (values[::2], vectors[::2]))
    assert_decomposes(a[0], solver.eigh(a[0]))


@pytest.mark.parametrize("n", [2, 30])
def test_a_nan_on_the_diagonal_always_shows_in_the_eigenvalues(n, dtype):
    a = np.zeros((n, n, n), dtype) + (1 if n == 2 else np.eye(n, dtype=dtype))
    np.einsum("iii->i", a)[:] = np.nan
    assert np.isnan(solver.eigh(a)[0]).any(1).all()


@pytest.mark.parametrize(
    ("a", "error"),
    [(np.ones((2, 2), int), TypeError), (np.ones((2, 3)), ValueError), (np.ones(2), ValueError)],
)
def test_bad_input_is_refused(a, error):
    with pytest.raises(error, match="eigh: a must"):
        solver.eigh(a)
