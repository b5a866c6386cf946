"""Batched dense factorisation."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._arrays import as_floats
from jaxlib_kernels._derivatives import differentiable, lu_tangents
from jaxlib_kernels._lapack import load_lapack
from jaxlib_kernels._loader import batched_call

__all__ = ["lu"]


@jax.jit
def lu(a: ArrayLike) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Factors each matrix of `a`, of shape `[..., m, n]`, so that `a[permutation] = L @ U`.

    Returns L and U in one array, without L's unit diagonal; the row swaps, `[..., min(m, n)]`; and
    the permutation, `[..., m]`. A singular matrix has a zero, up to rounding, on the diagonal of U.
    A matrix with a NaN or an infinity has at least one in its factors, at unspecified places.
    """
    (a,) = as_floats("lu", a=a)
    if a.ndim < 2:
        raise ValueError(f"lu: a must have shape [..., m, n], not {a.shape}")
    load_lapack()
    call = batched_call(
        "lu",
        "(m,n)->(m,n),(k),(m)",
        dtypes=(a.dtype, jnp.int32, jnp.int32),
        sizes={"k": min(a.shape[-2:])},
    )
    factors, pivots, permutation = differentiable(call, lu_tangents)(a)
    return factors, pivots, permutation
