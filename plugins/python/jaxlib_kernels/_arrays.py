"""Checks and conversions of array arguments, shared by the package's functions."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

P = ParamSpec("P")
R = TypeVar("R")


def checks_int32_range(function: Callable[P, R]) -> Callable[P, R]:
    """Refuses NumPy integers that JAX, outside its 64-bit mode, would wrap around to 32 bits."""

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for operand in jax.tree.leaves((arguments, keywords)):
            if isinstance(operand, np.ndarray | np.generic) and _overflows(np.asarray(operand)):
                raise ValueError(
                    f"{function.__name__}: an array of {operand.dtype} has values that do not "
                    "fit in 32 bits"
                )
        return function(*arguments, **keywords)

    return checked


def _overflows(array: np.ndarray) -> bool:
    if array.dtype.kind not in "iu" or array.itemsize <= 4 or array.size == 0:
        return False
    narrowed = jax.dtypes.canonicalize_dtype(array.dtype)
    limits = np.iinfo(narrowed)
    return narrowed != array.dtype and not limits.min <= array.min() <= array.max() <= limits.max


def as_floats(function: str, **operands: ArrayLike) -> list[jax.Array]:
    """Returns the operands as arrays, which must be all float32 or all float64."""
    arrays = [jnp.asarray(operand) for operand in operands.values()]
    if {str(array.dtype) for array in arrays} not in ({"float32"}, {"float64"}):
        wanted = "float32 or float64" if len(arrays) == 1 else "both float32 or both float64"
        given = " and ".join(str(array.dtype) for array in arrays)
        raise TypeError(f"{function}: {' and '.join(operands)} must be {wanted}, not {given}")
    return arrays
