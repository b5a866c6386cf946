"""Sparse matrices."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlib_kernels._arrays import as_floats, checks_int32_range
from jaxlib_kernels._derivatives import csr_matvec_tangents, differentiable
from jaxlib_kernels._loader import batched_call

__all__ = ["csr_matvec"]


@checks_int32_range
@functools.partial(jax.jit, static_argnames="shape")
def csr_matvec(
    data: ArrayLike,
    indices: ArrayLike,
    indptr: ArrayLike,
    x: ArrayLike,
    *,
    shape: tuple[int, int] | None = None,
) -> jax.Array:
    """Multiplies an m by n matrix in compressed sparse row form by `x`, giving `[..., m]`.

    The shapes are `[..., nnz]`, `[..., nnz]`, `[..., m + 1]` and `[..., n]`; leading dimensions
    broadcast. If `shape` gives `(m, n)`, they are checked against it. A row of the result is NaN
    if it has an index outside `[0, n)`, or offsets that descend or lie outside `[0, nnz]`.
    """
    data, x = as_floats("csr_matvec", data=data, x=x)
    indices, indptr = _as_int32("indices", indices), _as_int32("indptr", indptr)
    shapes = [operand.shape for operand in (data, indices, indptr, x)]
    if () in shapes or data.shape[-1] != indices.shape[-1] or indptr.shape[-1] == 0:
        raise ValueError(
            "csr_matvec: data, indices, indptr and x must have shapes [..., nnz], [..., nnz], "
            f"[..., m + 1] and [..., n], not {', '.join(map(str, shapes))}"
        )
    _check_matrix_shape(shape, indptr.shape, x.shape)
    rows = {"m": indptr.shape[-1] - 1}
    call = batched_call("csr_matvec", "(z),(z),(p),(n)->(m)", sizes=rows, shared=range(4))
    product: jax.Array = differentiable(call, csr_matvec_tangents)(data, indices, indptr, x)
    return product


def _check_matrix_shape(
    shape: tuple[int, int] | None, indptr: tuple[int, ...], x: tuple[int, ...]
) -> None:
    if shape is None and len(x) > 1 and x[-1] == 1 and x[-2] > 1:
        raise ValueError(
            f"csr_matvec: x has shape {x}, but vectors lie along its last axis. Pass x[..., 0] "
            "for a column vector, or shape=(m, 1) for a matrix with one column."
        )
    if shape is not None and shape != (indptr[-1] - 1, x[-1]):
        raise ValueError(
            f"csr_matvec: for shape=(m, n), indptr and x must have shapes [..., m + 1] and "
            f"[..., n], but shape is {shape} and they have {indptr} and {x}"
        )


def _as_int32(name: str, operand: ArrayLike) -> jax.Array:
    array = jnp.asarray(operand)
    if array.dtype == jnp.int64:
        # Clipped, so that what is out of range does not wrap around into it.
        return jnp.clip(array, -1, 2**31 - 1).astype(jnp.int32)
    if array.dtype != jnp.int32:
        raise TypeError(f"csr_matvec: {name} must be int32 or int64, not {array.dtype}")
    return array
