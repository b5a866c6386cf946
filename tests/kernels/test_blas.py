import jax
import numpy as np
import pytest

from jaxlib_kernels import blas
from jaxlib_kernels._loader import target

# On the CPU the first goes through SIMD lanes and the second through the code for medium sizes.
SIZES = [4, 20]


def assert_factors(a, result):
    lu, pivots, permutation = map(np.asarray, result)
    *_, m, n = a.shape
    k = min(m, n)
    lower = np.tril(lu[..., :k], -1) + np.eye(m, k)
    assert (np.abs(lower) <= 1).all()
    tolerance = 8 * k * np.finfo(a.dtype).eps * np.abs(a).max(initial=0)
    permuted = np.take_along_axis(a, permutation[..., None], -2)
    np.testing.assert_allclose(lower @ np.triu(lu[..., :k, :]), permuted, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(permutation, jax.lax.linalg.lu_pivots_to_permutation(pivots, m))


@pytest.mark.parametrize(
    "shape",
    [
        (1, 1),
        (2, 5, 3, 7),
        (9, 16, 5),
        (11, 16, 16),
        (40, 17, 17),
        (30, 21),
        (2, 21, 30),
        (3, 130, 130),
        (2, 512, 3),
        (2, 3, 512),
        (100, 49),
        (33, 100),
    ],
)
def test_matches_jax(shape, normal, assert_close):
    a = normal(*shape)
    ours, theirs = blas.lu(a), jax.lax.linalg.lu(a)
    assert_factors(a, ours)
    assert_close(ours[0], theirs[0], ulps=8 * max(shape[-2:]) ** 2)
    np.testing.assert_array_equal(ours[1], theirs[1], strict=True)
    np.testing.assert_array_equal(ours[2], theirs[2], strict=True)


def test_a_batch_for_several_threads_and_library_calls(normal):
    a = normal(40_003, 4, 4)
    assert_factors(a, blas.lu(a))


@pytest.mark.parametrize("n", SIZES)
def test_under_jit_and_vmap(n, normal):
    a = normal(n, 3, n, 2)
    mapped = jax.jit(jax.vmap(jax.vmap(blas.lu, 2), 1))(a)
    assert_factors(a.transpose(1, 3, 0, 2), mapped)


@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 0, 0), (2, 3, 0), (0, 3), (0, 20, 20)])
def test_empty(shape):
    lu, pivots, permutation = blas.lu(np.zeros(shape, np.float32))
    assert (lu.shape, pivots.shape) == (shape, (*shape[:-2], min(shape[-2:])))
    np.testing.assert_array_equal(permutation, np.broadcast_to(np.arange(shape[-2]), shape[:-1]))


@pytest.mark.parametrize("n", SIZES)
def test_singular(n, normal):
    a = normal(4, n, n)
    a[0], a[1], a[2, :, 1], a[3, 2] = 0, 1, 0, a[3, 0]
    ours = blas.lu(a)
    assert_factors(a, ours)
    np.testing.assert_array_equal(ours[1][:3], jax.lax.linalg.lu(a)[1][:3])


def with_nan_and_infinity(a):
    a[1], a[2, 0, 0], a[3, 2, 1], a[8, 1, 3] = np.nan, np.nan, np.nan, np.inf
    return a


@pytest.mark.parametrize("n", SIZES)
def test_nan_and_infinity_stay_in_their_matrix(n, normal):
    a = with_nan_and_infinity(normal(9, n, n))
    lu, pivots, permutation = map(np.asarray, blas.lu(a))
    finite = np.isfinite(a).all((1, 2))
    assert (np.isfinite(lu).all((1, 2)) == finite).all()
    assert_factors(a[finite], (lu[finite], pivots[finite], permutation[finite]))
    assert (np.sort(permutation) == np.arange(n)).all()


@pytest.mark.parametrize("shape", [(513, 20), (20, 513)])
def test_matrices_large_enough_for_lapack(shape, normal):
    a = with_nan_and_infinity(normal(9, *shape))
    result, finite = list(map(np.asarray, blas.lu(a))), np.isfinite(a).all((1, 2))
    assert (np.isfinite(result[0]).all((1, 2)) == finite).all()
    assert_factors(a[finite], [part[finite] for part in result])
    assert_factors(a[0], blas.lu(a[0]))


@pytest.mark.parametrize("n", [64, 512])
def test_whole_blocks(n, normal):
    a = normal(2, n, n)
    assert_factors(a, blas.lu(a))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("n", SIZES)
def test_nan_or_infinity_at_any_place_shows_in_the_factors(n, value, normal):
    a = normal(n * n, n * n)
    np.fill_diagonal(a, value)
    assert not np.isfinite(blas.lu(a.reshape(-1, n, n))[0]).all((1, 2)).any()


@pytest.mark.parametrize("other", [np.int32, np.float16, np.complex64])
def test_other_types_are_refused(other):
    with pytest.raises(TypeError, match=f"float32 or float64, not {other.__name__}"):
        blas.lu(np.ones((2, 2), other))


def test_a_vector_is_refused():
    with pytest.raises(ValueError, match=r"must have shape .* not \(3,\)"):
        blas.lu(np.ones(3))


@pytest.mark.parametrize(
    ("a", "message"),
    [(np.ones((3, 3)), "expected shapes"), (np.ones((2, 2), "f4"), "all float32 or all float64")],
)
def test_the_handler_itself_refuses_bad_buffers(a, message):
    rows = jax.ShapeDtypeStruct((2,), np.int32)
    call = jax.ffi.ffi_call(target("lu"), (jax.ShapeDtypeStruct((2, 2), np.float64), rows, rows))
    with pytest.raises(Exception, match=message):
        jax.block_until_ready(call(a))
