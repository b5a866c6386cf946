"""Batched eigendecomposition."""

import jax
from jax.typing import ArrayLike

from jaxlib_kernels._arrays import as_floats
from jaxlib_kernels._derivatives import differentiable, eigh_tangents
from jaxlib_kernels._lapack import load_lapack
from jaxlib_kernels._loader import batched_call

__all__ = ["eigh"]


@jax.jit
def eigh(a: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Decomposes the symmetric part of each matrix of `a`, of shape `[..., n, n]`.

    Returns the eigenvalues in ascending order, and the unit eigenvectors as columns. Their signs,
    and their basis where an eigenvalue repeats, are arbitrary.
    """
    (a,) = as_floats("eigh", a=a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"eigh: a must be square, with shape [..., n, n], not {a.shape}")
    load_lapack()
    call = batched_call("eigh", "(n,n)->(n),(n,n)")
    values, vectors = differentiable(call, eigh_tangents)(a)
    return values, vectors
