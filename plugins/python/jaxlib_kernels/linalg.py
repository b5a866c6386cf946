"""Linear algebra."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._arrays import as_floats, checks_int32_range
from jaxlib_kernels._derivatives import cholesky_update_tangents, differentiable
from jaxlib_kernels._loader import batched_call

__all__ = ["cholesky_update", "lu_pivots_to_permutation"]


@checks_int32_range
@functools.partial(jax.jit, static_argnames="size")
def lu_pivots_to_permutation(pivots: ArrayLike, size: int) -> jax.Array:
    """Applies LU's row swaps, int32 of shape `[..., k]`, to `arange(size)`, giving `[..., size]`.

    A pivot outside `[0, size)` is an error on the CPU. On a GPU, it fills its whole permutation
    with -2**31.
    """
    pivots = jnp.asarray(pivots)
    if pivots.dtype != jnp.int32:
        raise TypeError(f"pivots must be int32, not {pivots.dtype}")
    if pivots.ndim == 0 or pivots.shape[-1] > size:
        raise ValueError(f"pivots must have shape [..., k] with k <= {size}, not {pivots.shape}")
    call = batched_call("lu_pivots_to_permutation", "(k)->(m)", sizes={"m": size})
    permutation: jax.Array = call(pivots)
    return permutation


@jax.jit
def cholesky_update(r: ArrayLike, w: ArrayLike) -> jax.Array:
    """Given the upper-triangular `r` with `a = r.T @ r`, returns that of `a + outer(w, w)`.

    The shapes are `[..., n, n]` and `[..., n]`; leading dimensions broadcast. Where `r` is not
    zero under its diagonal, the result is NaN.
    """
    r, w = as_floats("cholesky_update", r=r, w=w)
    if w.ndim == 0 or r.shape[-2:] != (w.shape[-1], w.shape[-1]):
        raise ValueError(
            "cholesky_update: r and w must have shapes [..., n, n] and [..., n], "
            f"not {r.shape} and {w.shape}"
        )
    call = batched_call("cholesky_update", "(n,n),(n)->(n,n)")
    updated: jax.Array = differentiable(call, cholesky_update_tangents)(r, w)
    return updated
