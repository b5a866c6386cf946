"""A sharded batch stays sharded. The CPU has eight devices here; a GPU machine uses what it has."""

import contextlib
import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxlib_kernels import blas, linalg, prng, solver, sparse

BATCH = (16, 10)
COLLECTIVE = r"all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter"
MODES = ["automatic", "explicit", "shard_map"]
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape)


def integers(limit, dtype, *shape):
    return RANDOM.integers(0, limit, shape, dtype)


def words(*shape):
    return integers(2**32, np.uint32, *shape)


PATTERN = integers(5, np.int32, 7), np.array([0, 2, 2, 7], np.int32)
CASES = {
    "lu": (blas.lu, normal(*BATCH, 5, 3)),
    "eigh": (solver.eigh, normal(*BATCH, 4, 4)),
    "pivots": (
        functools.partial(linalg.lu_pivots_to_permutation, size=5),
        integers(5, np.int32, *BATCH, 3),
    ),
    "cholesky_update": (linalg.cholesky_update, np.triu(normal(*BATCH, 3, 3)), normal(*BATCH, 3)),
    "cholesky_update of one factor": (
        linalg.cholesky_update,
        np.triu(normal(3, 3)),
        normal(*BATCH, 3),
    ),
    "csr_matvec": (sparse.csr_matvec, normal(*BATCH, 7), *PATTERN, normal(*BATCH, 5)),
    "csr_matvec of one matrix": (sparse.csr_matvec, normal(7), *PATTERN, normal(*BATCH, 5)),
    "csr_matvec of a matrix a row": (
        sparse.csr_matvec,
        normal(BATCH[0], 1, 7),
        *PATTERN,
        normal(*BATCH, 5),
    ),
    "threefry": (prng.threefry2x32, *(words(*BATCH) for _ in range(4))),
    "threefry with one key": (prng.threefry2x32, words(), words(), words(*BATCH), words(*BATCH)),
    "threefry with a key a row": (
        prng.threefry2x32,
        words(BATCH[0], 1, 1),
        words(),
        *(words(*BATCH, 64) for _ in range(2)),
    ),
}


def spec_of(array):
    """Shards each axis of the batch that the array has."""
    sizes = zip(array.shape, BATCH, "xy", strict=False)
    return PartitionSpec(*(name if size == whole else None for size, whole, name in sizes))


@contextlib.contextmanager
def sharding(mode, platform, function, operands):
    """Yields the function, jitted, and its operands on a mesh of every device."""
    devices = np.array(jax.devices(platform))
    kind = AxisType.Explicit if mode == "explicit" else AxisType.Auto
    mesh = Mesh(devices.reshape(-1, 2 - devices.size % 2), ("x", "y"), axis_types=(kind, kind))
    specs = tuple(map(spec_of, operands))
    placed = jax.device_put(tuple(operands), tuple(NamedSharding(mesh, spec) for spec in specs))
    if mode == "shard_map":
        whole = PartitionSpec("x", "y")
        function = jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=whole)
    set_mesh = getattr(jax, "set_mesh", None) or jax.sharding.use_mesh
    with (
        jax.default_device(None),
        set_mesh(mesh) if mode == "explicit" else contextlib.nullcontext(),
    ):
        yield jax.jit(function), placed


def assert_stays_sharded(mode, platform, function, *operands):
    expected = jax.tree.leaves(function(*operands))
    with sharding(mode, platform, function, operands) as (jitted, placed):
        compiled = jitted.lower(*placed).compile()
        results = jax.tree.leaves(compiled(*placed))
    assert not re.search(COLLECTIVE, compiled.as_text())
    for result, whole in zip(results, expected, strict=True):
        assert result.addressable_data(0).size * len(jax.devices(platform)) == whole.size
        np.testing.assert_allclose(result, whole, atol=1e-12, strict=True)


# GSPMD, the default of jax 0.6.2, splits a call as its first sharded operand is split.
HAS_SHARDY = getattr(jax.config, "jax_use_shardy_partitioner", True)
TRIALS = [
    (case, mode)
    for case in CASES
    for mode in MODES
    if HAS_SHARDY or not (mode == "automatic" and case.endswith("a row"))
]


@pytest.mark.parametrize(("case", "mode"), TRIALS)
def test_no_device_talks_to_another(case, mode, platform):
    assert_stays_sharded(mode, platform, *CASES[case])


@pytest.mark.parametrize("mode", MODES)
def test_under_vmap(mode, platform):
    function, *matrix, x = CASES["csr_matvec of one matrix"]
    mapped = jax.vmap(jax.vmap(function, (None, None, None, 0)), (None, None, None, 1), 1)
    assert_stays_sharded(mode, platform, mapped, *matrix, x)


def test_a_matrix_that_is_itself_sharded_gives_the_right_answer(platform):
    a = normal(*BATCH)
    with sharding("automatic", platform, blas.lu, [a]) as (jitted, placed):
        factors = jitted(*placed)[0]
    np.testing.assert_allclose(factors, blas.lu(a)[0], atol=1e-12)


def test_a_batch_that_the_devices_do_not_divide(platform):
    function, *matrix, x = CASES["csr_matvec of one matrix"]

    def some(*operands):
        return function(*operands[:-1], operands[-1][:13, :3])

    with sharding("automatic", platform, some, [*matrix, x]) as (jitted, placed):
        products = jitted(*placed)
    np.testing.assert_allclose(products, some(*matrix, x), atol=1e-12)


def gradient_of(function, operands):
    """Returns the gradient, in every float operand, of a number that is made of the results."""

    def loss(*operands):
        results = jax.tree.leaves(function(*operands))
        return sum(jnp.cos(result).sum() for result in results if result.dtype == float)

    return jax.grad(loss, [at for at, operand in enumerate(operands) if operand.dtype == float])


def assert_gradient_stays_sharded(mode, platform, function, *operands):
    expected = jax.jit(gradient_of(function, operands))(*operands)
    with sharding(mode, platform, function, operands) as (jitted, placed):
        compiled = jax.jit(gradient_of(jitted, operands)).lower(*placed).compile()
        gradients = compiled(*placed)
    # The devices must add up their parts of the gradient of an operand that they share.
    is_shared = any(gradient.shape[:2] != BATCH for gradient in gradients)
    allowed = {"all-reduce"} if is_shared else set()
    assert set(re.findall(COLLECTIVE, compiled.as_text())) <= allowed
    for gradient, whole in zip(gradients, expected, strict=True):
        if whole.shape[:2] == BATCH:
            assert gradient.addressable_data(0).size * len(jax.devices(platform)) == whole.size
        np.testing.assert_allclose(gradient, whole, atol=1e-9, strict=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "case", ["lu", "eigh", "cholesky_update of one factor", "csr_matvec of one matrix"]
)
def test_gradients_stay_sharded(case, mode, platform):
    assert_gradient_stays_sharded(mode, platform, *CASES[case])


@pytest.mark.parametrize("case", ["lu", "eigh", "cholesky_update", "csr_matvec"])
def test_gradients_under_vmap_on_an_explicit_mesh(case, platform):
    function, *operands = CASES[case]
    mapped = jax.vmap(function, [0 if operand.ndim > 1 else None for operand in operands])
    assert_gradient_stays_sharded("explicit", platform, mapped, *operands)
