import jax
import numpy as np
import pytest
from scipy.sparse import csr_array

from jaxlib_kernels import sparse
from jaxlib_kernels._loader import target


def thinned(dense):
    return csr_array(np.where(np.abs(dense) > 1, dense, 0))


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (40, 300), (50_000, 9), (0, 3), (3, 0)])
def test_matches_scipy(shape, normal, assert_close):
    a, x = thinned(normal(*shape)), normal(shape[1])
    assert_close(sparse.csr_matvec(a.data, a.indices, a.indptr, x), a @ x, ulps=256)


def test_unsorted_and_repeated_indices_and_nan(dtype):
    parts = np.array([1, 2, 3, np.nan, 5], dtype), np.array([2, 0, 2, 0, 1]), np.array([0, 3, 4, 5])
    x = np.array([10, 100, 1000, np.nan], dtype)
    np.testing.assert_array_equal(sparse.csr_matvec(*parts, x), csr_array(parts, (3, 4)) @ x)


def test_broadcasts_and_maps(normal, assert_close):
    a, scales, x = thinned(normal(6, 5)), normal(3, 1), normal(4, 5)
    data, expected = scales * a.data, scales[..., None] * (a @ x.T).T

    def product(data, x):
        return sparse.csr_matvec(data, a.indices, a.indptr, x)

    over_data = jax.vmap(product, (0, None))
    for actual in (
        product(data[:, None], x),
        over_data(data, x),
        jax.jit(jax.vmap(jax.vmap(product, (None, 1)), (0, None)))(data, x.T),
        jax.vmap(over_data, (None, 0), 1)(data, x),
    ):
        assert_close(actual, expected, ulps=64)
    assert product(a.data, x[:0]).shape == (0, 6)


def test_a_batch_of_patterns():
    indices, indptr = np.array([[0, 1], [1, 1]]), np.array([[0, 1, 2], [0, 0, 2]])
    operands = np.array([[1.0, 2], [3, 4]]), indices, indptr, np.array([[1.0, 10], [100, 1000]])
    for function in (sparse.csr_matvec, jax.vmap(sparse.csr_matvec)):
        assert function(*operands).tolist() == [[1, 20], [0, 7000]]


def test_mapping_over_x_does_not_copy_the_matrix():
    mapped = jax.vmap(sparse.csr_matvec, (None, None, None, 0))
    operands = np.ones(7), np.zeros(7, "i4"), np.zeros(3, "i4"), np.ones((5, 2))
    assert "5x7" not in jax.jit(mapped).lower(*operands).as_text()


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_a_row_with_anything_out_of_range_is_nan(index):
    least, most, x = np.iinfo(index).min, np.iinfo(index).max, np.array([1.0, 10])
    indices = np.array([least, -1, 0, 1, 2, most], index)
    product = sparse.csr_matvec(np.ones(6), indices, np.arange(7, dtype=index), x)
    np.testing.assert_array_equal(product, [np.nan, np.nan, 1, 10, np.nan, np.nan])
    indptr = np.array([least, 0, 2, 1, 1, 7, most], index)
    product = sparse.csr_matvec(np.ones(6), np.zeros(6, index), indptr, x)
    np.testing.assert_array_equal(product, [np.nan, 2, np.nan, 0, np.nan, np.nan])


def test_too_short_an_x_gives_nan():
    a = csr_array(np.arange(9.0).reshape(3, 3))
    assert np.isnan(sparse.csr_matvec(a.data, a.indices, a.indptr, np.ones(2))).all()


def test_a_matrix_with_one_column_takes_a_batch_once_its_shape_is_given():
    a, x = csr_array([[1.0], [2]]), np.array([[1.0], [10], [100]])
    product = sparse.csr_matvec(a.data, a.indices, a.indptr, x, shape=a.shape)
    np.testing.assert_array_equal(product, (a @ x.T).T)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"data": np.ones(2, int)}, TypeError, "data and x must be"),
        ({"x": np.ones(2, "f4")}, TypeError, "not float64 and float32"),
        ({"indices": np.ones(2)}, TypeError, "indices must be int32 or int64"),
        ({"indices": np.ones(3, int)}, ValueError, "must have shapes"),
        ({"indptr": np.ones(0, int)}, ValueError, "must have shapes"),
        ({"x": np.ones((2, 1))}, ValueError, "for a column vector"),
        ({"x": np.ones(3), "shape": (2, 2)}, ValueError, "but shape is"),
        ({"shape": (3, 2)}, ValueError, "but shape is"),
        ({"x": np.ones(())}, ValueError, "must have shapes"),
        ({"x": np.ones((3, 2)), "data": np.ones((4, 2))}, ValueError, "do not broadcast"),
    ],
)
def test_bad_input_is_refused(change, error, message):
    good = {"data": np.ones(2), "indices": np.arange(2), "indptr": np.arange(3), "x": np.ones(2)}
    with pytest.raises(error, match=message):
        sparse.csr_matvec(**good | change)


def test_the_handler_itself_refuses_too_few_offsets():
    call = jax.ffi.ffi_call(target("csr_matvec"), jax.ShapeDtypeStruct((2,), np.float64))
    with pytest.raises(Exception, match="expected shapes"):
        call(np.ones(2), np.zeros(2, "i4"), np.zeros(2, "i4"), np.ones(2)).block_until_ready()
