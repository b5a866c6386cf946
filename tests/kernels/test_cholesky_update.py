import jax
import numpy as np
import pytest

from jaxlib_kernels import linalg


@pytest.mark.parametrize("n", [1, 5])
def test_matches_jax(n, normal, assert_close):
    r, w = np.triu(normal(6, n, n)), normal(6, n)
    w[1], r[2], w[3, 0], w[4, n // 2], r[5, 0, -1] = 0, 0, 0, np.nan, np.nan
    # JAX's CUDA kernel never writes under the diagonal, so its NaNs are not those of its CPU code.
    with jax.default_device(jax.devices("cpu")[0]):
        theirs = np.stack([*map(jax.jit(jax.lax.linalg.cholesky_update), r, w)])
    assert_close(linalg.cholesky_update(r, w), theirs, ulps=64)


@pytest.mark.parametrize("shape", [(300,), (2, 3, 17), (70_000, 2)])
def test_factors_the_updated_matrix(shape, normal, assert_close):
    n = shape[-1]
    r, w = np.triu(normal(*shape, n)), normal(*shape)
    updated = np.asarray(linalg.cholesky_update(r, w))
    expected = r.swapaxes(-1, -2) @ r + w[..., None] * w[..., None, :]
    assert_close(updated.swapaxes(-1, -2) @ updated, expected, 32, np.abs(expected).max())
    assert not np.tril(updated, -1).any()


def test_a_lower_triangular_factor_gives_nan(normal):
    assert np.isnan(linalg.cholesky_update(np.tril(normal(3, 3)), normal(3))[1:, 0]).all()


def test_squares_do_not_overflow(dtype, assert_close):
    big = np.finfo(dtype).max / 8
    updated = linalg.cholesky_update(np.array([[3 * big]], dtype), np.array([4 * big], dtype))
    assert_close(updated, np.array([[5 * big]], dtype), ulps=16, scale=big)


def test_broadcasts_and_maps(normal):
    r, w = np.triu(normal(3, 5, 5)), normal(5, 2)
    expected = [[linalg.cholesky_update(one, other) for other in w.T] for one in r]
    mapped = jax.vmap(jax.vmap(linalg.cholesky_update, (None, 1)), (0, None))
    np.testing.assert_array_equal(jax.jit(mapped)(r, w), expected)
    np.testing.assert_array_equal(linalg.cholesky_update(r[:, None], w.T), expected)


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty(shape):
    assert linalg.cholesky_update(np.zeros(shape), np.zeros(shape[:-1])).shape == shape


@pytest.mark.parametrize(
    ("r", "w", "error", "message"),
    [
        (np.eye(2), np.ones(2, "f4"), TypeError, "not float64 and float32"),
        (np.eye(2, dtype=int), np.ones(2, int), TypeError, "both float32 or both float64"),
        (np.eye(2), np.ones(3), ValueError, "must have shapes"),
        (np.eye(3, 2), np.ones(2), ValueError, "must have shapes"),
        (np.eye(1), np.ones(()), ValueError, "must have shapes"),
        (np.ones((3, 2, 2)), np.ones((4, 2)), ValueError, "do not broadcast"),
    ],
)
def test_bad_input_is_refused(r, w, error, message):
    with pytest.raises(error, match=message):
        linalg.cholesky_update(r, w)
