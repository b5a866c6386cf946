import jax
import numpy as np
import pytest
from jax.extend.random import threefry2x32_p

from jaxlib_kernels import prng
from jaxlib_kernels._loader import target


def words(*shapes):
    random = np.random.default_rng(0)
    return [random.integers(0, 2**32, shape, np.uint32) for shape in shapes]


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "shapes",
    [
        [()] * 4,
        [(3, 5, 7)] * 4,
        [(), (), (1001,), (1001,)],
        [(4, 1), (4, 1), (1, 9), (4, 9)],
        [(0, 3)] * 4,
        [(7, 1), (), (7, 10_001), (10_001,)],  # Threads start in the middle of a key's run.
        [(100,), (), (3, 100), ()],
        [(100_003,)] * 4,
        [(), (), (65535 * 128 + 1,), ()],  # More than one pass of the GPU's grid.
    ],
)
def test_matches_jax(shapes, platform):
    operands = words(*shapes)
    expected = threefry2x32_p.bind(*np.broadcast_arrays(*operands))
    assert_same(prng.threefry2x32(*operands), expected)
    jitted = jax.jit(lambda *arguments: prng.threefry2x32(*arguments))(*operands)
    assert_same(jitted, expected)
    assert jitted[0].devices() == {jax.devices(platform)[0]}


@pytest.mark.parametrize(
    ("in_axes", "shapes"),
    [
        (0, [(6, 5)] * 4),
        ((0, 0, None, None), [(6,), (6,), (5,), (5,)]),
        ((0, 0, None, 0), [(6,), (6,), (100,), (6, 100)]),
        ((None, None, 1, 0), [(), (), (5, 6), (6, 5)]),
    ],
)
def test_matches_jax_under_vmap(in_axes, shapes):
    operands = words(*shapes)
    expected = jax.vmap(threefry2x32_p.bind, in_axes)(*operands)
    assert_same(jax.vmap(prng.threefry2x32, in_axes)(*operands), expected)
    assert_same(jax.jit(jax.vmap(prng.threefry2x32, in_axes))(*operands), expected)


def test_the_published_known_answer():
    operands = np.array([0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3], np.uint32)
    assert [int(half) for half in prng.threefry2x32(*operands)] == [0xC4923A9C, 0x483DF7A0]


def test_other_types_are_refused():
    with pytest.raises(TypeError, match="uint32"):
        prng.threefry2x32(*words((), (), ()), np.float32(1))


def test_the_handler_itself_refuses_arrays_that_differ():
    half = jax.ShapeDtypeStruct((4,), np.uint32)
    call = jax.ffi.ffi_call(target("threefry2x32"), (half, half))
    with pytest.raises(Exception, match="differ in size"):
        jax.block_until_ready(call(*words(4, 4, 4, 3)))
