"""Counter-based random bits."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._arrays import checks_int32_range
from jaxlib_kernels._loader import batched_call

__all__ = ["threefry2x32"]

_SHORTEST_RUN = 64  # Fewer blocks under one key would not fill the CPU's vectors.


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
    blocks = math.prod(jnp.broadcast_shapes(*(operand.shape for operand in operands)))
    has_long_runs = blocks >= _SHORTEST_RUN * max(key.size for key in operands[:2])
    shared = (0, 1) if has_long_runs else ()
    y1, y2 = batched_call("threefry2x32", "(),(),(),()->(),()", shared=shared)(*operands)
    return y1, y2
