"""Counter-based random bits."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._arrays import checks_int32_range
from jaxlib_kernels._loader import target

__all__ = ["threefry2x32"]

_SHORTEST_RUN = 64  # Shorter ones would not fill the CPU's vectors.


@checks_int32_range
@jax.jit
def threefry2x32(
    key1: ArrayLike, key2: ArrayLike, x1: ArrayLike, x2: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """Enciphers each block `(x1, x2)` under `(key1, key2)`: uint32 arrays that broadcast."""
    operands = [jnp.asarray(operand) for operand in (key1, key2, x1, x2)]
    if any(operand.dtype != jnp.uint32 for operand in operands):
        dtypes = ", ".join(str(operand.dtype) for operand in operands)
        raise TypeError(f"threefry2x32 takes four uint32 arrays, not {dtypes}")
    shape = jnp.broadcast_shapes(*(operand.shape for operand in operands))
    key_shape = _key_shape(shape, jnp.broadcast_shapes(operands[0].shape, operands[1].shape))
    half = jax.ShapeDtypeStruct(shape, jnp.uint32)
    call = jax.ffi.ffi_call(target("threefry2x32"), (half, half), vmap_method="broadcast_all")
    y1, y2 = call(
        *(jnp.broadcast_to(key, key_shape) for key in operands[:2]),
        *(jnp.broadcast_to(x, shape) for x in operands[2:]),
    )
    return y1, y2


def _key_shape(shape: tuple[int, ...], given: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the shape to broadcast keys to. The kernel reuses a key along last axes of 1."""
    varying = len(shape)
    for size in reversed((1,) * (len(shape) - len(given)) + given):
        if size != 1:
            break
        varying -= 1
    if math.prod(shape[varying:]) < _SHORTEST_RUN:
        return shape
    return shape[:varying] + (1,) * (len(shape) - varying)
