"""Linear algebra."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._loader import target

__all__ = ["lu_pivots_to_permutation"]


@functools.partial(jax.jit, static_argnames="size")
def lu_pivots_to_permutation(pivots: ArrayLike, size: int) -> jax.Array:
    """Applies LU's row swaps, int32 of shape `[..., k]`, to `arange(size)`, giving `[..., size]`.

    A pivot outside `[0, size)` swaps nothing.
    """
    pivots = jnp.asarray(pivots)
    if pivots.dtype != jnp.int32:
        raise TypeError(f"pivots must be int32, not {pivots.dtype}")
    if pivots.ndim == 0 or pivots.shape[-1] > size:
        raise ValueError(f"pivots must have shape [..., k] with k <= {size}, not {pivots.shape}")
    permutation = jax.ShapeDtypeStruct((*pivots.shape[:-1], size), jnp.int32)
    call = jax.ffi.ffi_call(
        target("lu_pivots_to_permutation"), permutation, vmap_method="broadcast_all"
    )
    return call(pivots)
