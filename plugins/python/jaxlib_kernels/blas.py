"""Batched dense factorisation."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._arrays import as_floats
from jaxlib_kernels._lapack import load_lapack
from jaxlib_kernels._loader import target

__all__ = ["lu"]


@jax.jit
def lu(a: ArrayLike) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Factors each matrix of `a`, of shape `[..., m, n]`, so that `a[permutation] = L @ U`.

    Returns L and U in one array, without L's unit diagonal; the row swaps, `[..., min(m, n)]`; and
    the permutation, `[..., m]`. A singular matrix has a zero on the diagonal of U. A matrix
    with a NaN or an infinity has at least one in its factors, at places that are not specified.
    """
    (a,) = as_floats("lu", a=a)
    if a.ndim < 2:
        raise ValueError(f"lu: a must have shape [..., m, n], not {a.shape}")
    load_lapack()
    *batch, m, n = a.shape
    results = (
        jax.ShapeDtypeStruct(a.shape, a.dtype),
        jax.ShapeDtypeStruct((*batch, min(m, n)), jnp.int32),
        jax.ShapeDtypeStruct((*batch, m), jnp.int32),
    )
    call = jax.ffi.ffi_call(target("lu"), results, vmap_method="broadcast_all")
    factors, pivots, permutation = call(a)
    return factors, pivots, permutation
