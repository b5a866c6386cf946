import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from jaxlib_kernels import blas, linalg, solver, sparse

# Three rows, of which one is empty, with a repeated column and one entry of padding.
INDICES, INDPTR = np.array([3, 0, 3, 1, 2, 0], "i4"), np.array([0, 3, 3, 5], "i4")
in_float64 = pytest.mark.parametrize("dtype", [np.float64])


def factors(a):
    return blas.lu(a)[0]


def without_signs(eigh):
    def decompose(a):
        values, vectors = eigh(a)
        return values, vectors * vectors[..., :1, :]

    return decompose


def update(r, w):
    return linalg.cholesky_update(jnp.triu(r) + 4 * jnp.eye(w.shape[-1], dtype=r.dtype), w)


def update_by_jax(r, w):
    r = jnp.triu(r) + 4 * jnp.eye(w.shape[-1], dtype=r.dtype)
    return jnp.linalg.cholesky(r.mT @ r + w[..., None] * w[..., None, :]).mT


def product(data, x):
    return sparse.csr_matvec(data, INDICES, INDPTR, x)


def product_by_slices(data, x, indices=INDICES, indptr=INDPTR, rows=range(3)):
    spans = [slice(indptr[row], indptr[row + 1]) for row in rows]
    return jnp.stack([(data[..., span] * x[..., indices[span]]).sum(-1) for span in spans], -1)


def both_modes(function, *operands):
    """Returns a derivative in forward mode and one in reverse mode, in fixed directions."""

    def derivatives(*operands):
        results, forward = jax.jvp(function, operands, jax.tree.map(direction, operands))
        return forward, jax.vjp(function, *operands)[1](jax.tree.map(direction, results))

    def direction(array):
        return np.random.default_rng(1).normal(size=array.shape).astype(array.dtype)

    return jax.tree.leaves(jax.jit(derivatives)(*operands))


CASES = {
    "square lu": (factors, lambda a: jax.lax.linalg.lu(a)[0], [(2, 3, 3)]),
    "tall lu": (factors, lambda a: jax.lax.linalg.lu(a)[0], [(2, 5, 3)]),
    "wide lu": (factors, lambda a: jax.lax.linalg.lu(a)[0], [(3, 5)]),
    "eigh": (without_signs(solver.eigh), without_signs(jnp.linalg.eigh), [(2, 3, 3)]),
    "cholesky_update": (update, update_by_jax, [(2, 1, 3, 3), (4, 3)]),
    "csr_matvec": (product, product_by_slices, [(2, 1, 6), (3, 4)]),
}


@in_float64
@pytest.mark.parametrize("case", ["tall lu", "eigh", "cholesky_update", "csr_matvec"])
def test_two_orders_match_finite_differences(case, normal):
    function, _, shapes = CASES[case]
    operands = [normal(*shape) for shape in shapes]
    check_grads(jax.jit(function), operands, order=2, modes=("fwd", "rev"), eps=1e-6)


@pytest.mark.parametrize("dtype", [np.float32])
@pytest.mark.parametrize("case", CASES)
def test_matches_jax_under_vmap(case, normal, assert_close):
    ours, theirs, (first, *others) = CASES[case]
    operands = [normal(2, *first), *(normal(*shape) for shape in others)]
    axes = (0, *(None for _ in others))
    actual = both_modes(jax.vmap(ours, axes), *operands)
    with jax.default_matmul_precision("highest"):
        expected = both_modes(jax.vmap(theirs, axes), *operands)
    for one, other in zip(actual, expected, strict=True):
        assert_close(one, other, ulps=1024, scale=np.abs(other).max())


@in_float64
@pytest.mark.parametrize("case", ["cholesky_update", "csr_matvec"])
def test_one_operand_may_be_constant(case, normal, assert_close):
    function, _, shapes = CASES[case]
    one, other = (normal(*shape) for shape in shapes)

    def gradient(operands):
        return jax.jit(jax.grad(lambda *both: function(*both).sum(), operands))(one, other)

    for operand, expected in enumerate(gradient((0, 1))):
        assert_close(gradient(operand), expected, ulps=64)


@pytest.mark.parametrize("case", CASES)
def test_the_user_may_forbid_rank_promotion(case):
    function, _, shapes = CASES[case]
    function = linalg.cholesky_update if function is update else function
    with jax.numpy_rank_promotion("raise"):
        jax.eval_shape(lambda *arrays: jax.jvp(function, arrays, arrays), *map(np.ones, shapes))


def test_pivots_have_no_tangent():
    _, (_, *tangents) = jax.jvp(blas.lu, (np.eye(2),), (np.eye(2),))
    assert [tangent.dtype for tangent in tangents] == [jax.dtypes.float0] * 2


@in_float64
def test_repeated_eigenvalues_have_a_gradient(assert_close):
    def squares(a):
        return (solver.eigh(a)[0] ** 2).sum()

    a = np.diag([1.0, 1, 3])
    for differentiate in (jax.grad, jax.jacfwd):
        assert_close(jax.jit(differentiate(squares))(a), 2 * a, ulps=64)


@in_float64
def test_only_the_upper_triangle_of_r_has_a_gradient(normal):
    r = np.triu(normal(3, 3))
    gradient = jax.jit(jax.grad(lambda r: linalg.cholesky_update(r, np.ones(3)).sum()))(r)
    np.testing.assert_array_equal(gradient != 0, r != 0)


@in_float64
@pytest.mark.parametrize(
    ("indices", "indptr", "rows"),
    [
        pytest.param([4, 0, 1, 2, 3, 1, -9, 4], [1, 3, 3, 5, 6], [0, 1, 2, 3], id="padding"),
        pytest.param([4, 0, 5, 2, 3, -1, 1, 4], [1, 2, 4, 5, 7], [0, 2], id="bad indices"),
        pytest.param([4, 0, 1, 2, 3, 1, 0, 4], [-2, 1, 3, 9, 7], [1], id="bad offsets"),
        pytest.param([4, 0, 1, 2, 3, 1, 0, 4], [1, 6, 2, 4, 7], [0, 2, 3], id="overlapping rows"),
    ],
)
def test_bad_rows_and_padding_stay_out_of_derivatives(indices, indptr, rows, normal, assert_close):
    indices, indptr, data, x = np.array(indices), np.array(indptr), normal(8), normal(5)
    data[0] = data[-1] = x[-1] = np.nan
    actual = both_modes(lambda d, x: sparse.csr_matvec(d, indices, indptr, x)[rows,], data, x)
    expected = both_modes(lambda d, x: product_by_slices(d, x, indices, indptr, rows), data, x)
    for one, other in zip(actual, expected, strict=True):
        assert np.isfinite(one).all()
        assert_close(one, other, ulps=64)


@in_float64
def test_a_batch_of_patterns(normal, assert_close):
    indices, data, x = np.stack([INDICES, INDICES[::-1]]), normal(6), normal(4)
    actual = both_modes(lambda d, x: sparse.csr_matvec(d, indices, INDPTR, x), data, x)
    expected = both_modes(
        lambda d, x: jnp.stack([product_by_slices(d, x, each) for each in indices]), data, x
    )
    for one, other in zip(actual, expected, strict=True):
        assert_close(one, other, ulps=64)


def test_a_shared_pattern_is_not_copied_for_each_x():
    gradient = jax.jit(jax.grad(lambda data, x: product(data, x).sum(), (0, 1)))
    assert "11x6xi32" not in gradient.lower(np.ones(6), np.ones((11, 4))).as_text()


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (factors, [(0, 3, 3)]),
        (factors, [(3, 0)]),
        (solver.eigh, [(2, 0, 0)]),
        (update, [(3, 3), (0, 3)]),
        (product, [(6,), (0, 4)]),
        (product, [(6,), (0,)]),
        (lambda data, x: sparse.csr_matvec(data, INDICES[:0], INDPTR * 0, x), [(0,), (4,)]),
        (lambda data, x: sparse.csr_matvec(data, INDICES, INDPTR[:1], x), [(6,), (4,)]),
    ],
)
def test_empty(function, shapes):
    assert not any(np.any(each) for each in both_modes(function, *map(np.ones, shapes)))
