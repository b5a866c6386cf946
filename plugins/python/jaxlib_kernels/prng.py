"""Counter-based random bits."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._loader import target

__all__ = ["threefry2x32"]


@jax.jit
def threefry2x32(
    key1: ArrayLike, key2: ArrayLike, x1: ArrayLike, x2: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """Enciphers each block `(x1, x2)` under `(key1, key2)`: uint32 arrays that broadcast."""
    operands = [jnp.asarray(operand) for operand in (key1, key2, x1, x2)]
    if any(operand.dtype != jnp.uint32 for operand in operands):
        dtypes = ", ".join(str(operand.dtype) for operand in operands)
        raise TypeError(f"threefry2x32 takes four uint32 arrays, not {dtypes}")
    operands = jnp.broadcast_arrays(*operands)
    half = jax.ShapeDtypeStruct(operands[0].shape, jnp.uint32)
    call = jax.ffi.ffi_call(target("threefry2x32"), (half, half), vmap_method="broadcast_all")
    y1, y2 = call(*operands)
    return y1, y2
