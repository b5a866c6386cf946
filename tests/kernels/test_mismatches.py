"""Mistakes that every kernel must refuse, although the sizes or the low bits would fit."""

import jax
import numpy as np
import pytest

from jaxlib_kernels import linalg, prng, sparse
from jaxlib_kernels._loader import target


def array(dtype, *shape):
    return np.zeros(shape, dtype)


MATRICES, VECTORS, ROWS = array("f4", 2, 3, 4, 4), array("f4", 2, 3, 4), array("i4", 2, 3, 4)
WORDS = array("u4", 2, 3)
BUFFERS = {
    "cholesky_update": ([MATRICES, VECTORS], [MATRICES]),
    "csr_matvec": ([VECTORS, ROWS, array("i4", 2, 3, 5), VECTORS], [VECTORS]),
    "eigh": ([MATRICES], [VECTORS, MATRICES]),
    "lu": ([MATRICES], [MATRICES, ROWS, ROWS]),
    "lu_pivots_to_permutation": ([ROWS], [ROWS]),
    "threefry2x32": ([WORDS] * 4, [WORDS] * 2),
}


def call(kernel, operands):
    results = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in BUFFERS[kernel][1]]
    return jax.block_until_ready(jax.ffi.ffi_call(target(kernel), results)(*operands))


@pytest.mark.parametrize("kernel", BUFFERS)
def test_a_handler_refuses_a_batch_of_the_same_size_and_another_shape(kernel):
    first, *rest = BUFFERS[kernel][0]
    with pytest.raises(Exception, match=f"{kernel}: .* shape"):
        call(kernel, [first.swapaxes(0, 1), *rest])


@pytest.mark.parametrize("shape", [(2,), (3, 1), (0, 1)])
def test_the_threefry_handler_refuses_keys_that_do_not_serve_runs(shape):
    with pytest.raises(Exception, match="differ in size or shape"):
        call("threefry2x32", [array("u4", *shape)] * 2 + [WORDS] * 2)


@pytest.fixture
def without_x64():
    jax.config.update("jax_enable_x64", False)
    yield
    jax.config.update("jax_enable_x64", True)


@pytest.mark.usefixtures("without_x64")
@pytest.mark.parametrize(
    "function",
    [
        lambda i: sparse.csr_matvec(np.ones(1), i, np.arange(2), np.ones(2)),
        lambda i: linalg.lu_pivots_to_permutation(pivots=i, size=2),
        lambda i: prng.threefry2x32(*[i.astype("u8")] * 4),
    ],
)
def test_64_bit_integers_do_not_wrap_around(function):
    function(np.array([1]))
    with pytest.raises(ValueError, match="do not fit in 32 bits"):
        function(np.array([2**32 + 1]))
