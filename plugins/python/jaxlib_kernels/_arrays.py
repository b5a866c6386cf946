"""What the functions of the package do alike with their arguments."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def as_floats(function: str, **operands: ArrayLike) -> list[jax.Array]:
    """The operands as arrays, which must be all float32 or all float64."""
    arrays = [jnp.asarray(operand) for operand in operands.values()]
    if {str(array.dtype) for array in arrays} not in ({"float32"}, {"float64"}):
        wanted = "float32 or float64" if len(arrays) == 1 else "both float32 or both float64"
        given = " and ".join(str(array.dtype) for array in arrays)
        raise TypeError(f"{function}: {' and '.join(operands)} must be {wanted}, not {given}")
    return arrays


def batch_shape(function: str, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that the operands' leading dimensions broadcast to."""
    try:
        return jnp.broadcast_shapes(*shapes)
    except ValueError:
        given = ", ".join(map(str, shapes))
        raise ValueError(f"{function}: the batch shapes {given} do not broadcast") from None
