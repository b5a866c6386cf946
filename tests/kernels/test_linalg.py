import functools

import jax
import numpy as np
import pytest

from jaxlib_kernels import linalg
from jaxlib_kernels._loader import target


def both(size):
    functions = (linalg.lu_pivots_to_permutation, jax.lax.linalg.lu_pivots_to_permutation)
    return [functools.partial(lambda f, pivots: f(pivots, size), f) for f in functions]


def random_pivots(shape, size):
    return np.random.default_rng(0).integers(0, size, shape, np.int32)


@pytest.mark.parametrize(
    ("shape", "size"),
    [((1,), 1), ((8,), 8), ((3,), 8), ((2, 3, 50), 64), ((1000, 4), 4), ((0, 4), 4), ((3, 0), 2)],
)
def test_matches_jax(shape, size):
    ours, theirs = both(size)
    pivots = random_pivots(shape, size)
    np.testing.assert_array_equal(ours(pivots), theirs(pivots), strict=True)
    np.testing.assert_array_equal(jax.jit(ours)(pivots), theirs(pivots), strict=True)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_matches_jax_under_vmap(axis):
    ours, theirs = (jax.vmap(function, axis) for function in both(9))
    pivots = random_pivots((4, 5, 6), 9)
    np.testing.assert_array_equal(ours(pivots), theirs(pivots), strict=True)
    np.testing.assert_array_equal(jax.jit(ours)(pivots), theirs(pivots), strict=True)


def test_matches_a_real_factorisation():
    matrices = np.random.default_rng(0).normal(size=(5, 7, 4)).astype(np.float32)
    _, pivots, permutation = jax.lax.linalg.lu(matrices)
    np.testing.assert_array_equal(linalg.lu_pivots_to_permutation(pivots, 7), permutation)


@pytest.mark.parametrize("pivot", [-(2**31), -1, 3, 2**31 - 1])
def test_a_pivot_out_of_range_gives_no_permutation(pivot, platform):
    ours, _ = both(3)
    pivots = np.array([[1, 1], [1, pivot]], np.int32)
    if platform == "gpu":
        assert ours(pivots).tolist() == [[1, 0, 2], [-(2**31)] * 3]
    else:
        with pytest.raises(Exception, match="a pivot is outside"):
            ours(pivots).block_until_ready()


@pytest.mark.parametrize(
    ("pivots", "error"),
    [
        (np.zeros(2, np.float32), TypeError),
        (np.int32(0), ValueError),
        (np.zeros(5, "i4"), ValueError),
    ],
)
def test_bad_input_is_refused(pivots, error):
    with pytest.raises(error, match="pivots must"):
        linalg.lu_pivots_to_permutation(pivots, 4)


@pytest.mark.parametrize(
    ("dtype", "shape", "message"),
    [
        (np.int32, (3, 2), "expected shapes"),
        (np.int32, (2, 5), "k <= size"),
        ("f4", (2, 2), "dtype"),
    ],
)
def test_the_handler_itself_refuses_bad_buffers(dtype, shape, message):
    result = jax.ShapeDtypeStruct((2, 4), np.int32)
    call = jax.ffi.ffi_call(target("lu_pivots_to_permutation"), result)
    with pytest.raises(Exception, match=message):
        call(np.zeros(shape, dtype)).block_until_ready()
