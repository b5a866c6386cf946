"""The JAX primitive behind `_loader.batched_call`. The wheel rule copies this into the package.

`ffi_call` cannot tell XLA which dimensions are a batch, so XLA would gather a sharded one onto
every device. This primitive makes the same custom call, and does tell it.
"""

import functools
import importlib
import itertools
import math
import pickle
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import ad, batching, mlir, xla
from jax.sharding import NamedSharding, PartitionSpec

Shape = tuple[int, ...]

# jax.ffi came with JAX 0.5.0, and the splitting of custom calls with a later 0.5.
_FFI = getattr(jax, "ffi", None) or importlib.import_module("jax.extend.ffi")
_CAN_SPLIT = hasattr(_FFI, "register_ffi_target_as_batch_partitionable")
_DIMENSIONS = r"\((?:\w+(?:,\w+)*)?,?\)"
_ARRAYS = f"{_DIMENSIONS}(?:,{_DIMENSIONS})*"


class _Call(NamedTuple):
    """Describes a call, apart from its batch, in the hashable form that JAX needs."""

    target: str
    core_ranks: tuple[int, ...]
    shared: frozenset[int]
    results: tuple[tuple[Shape, Any], ...]
    pickled_attributes: bytes

    def __repr__(self) -> str:
        attributes = pickle.loads(self.pickled_attributes)
        return f"{self.target}({', '.join(f'{k}={v!r}' for k, v in attributes.items())})"


def call(
    target: str,
    signature: str,
    dtypes: Sequence[Any] | None,
    sizes: Mapping[str, int],
    shared: Sequence[int],
    /,
    *operands: Any,
    **attributes: Any,
) -> Any:
    """Checks the operands against the signature, and returns the result or a tuple of them."""
    takes, gives = _parse(signature)
    arrays = [jnp.asarray(operand) for operand in operands]
    numbers = {number: int(number) for number in re.findall(r"\b\d+\b", signature)}
    known = _core_sizes(takes, arrays, {**numbers, **sizes})
    if known is None:
        given = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(f"{target}: the shapes {given} do not fit the signature {signature}")
    if unknown := [name for names in gives for name in names if name not in known]:
        raise ValueError(f"{target}: no operand has the dimension {unknown[0]}. Give it in sizes.")
    dtypes = [arrays[0].dtype] * len(gives) if dtypes is None else dtypes
    if len(dtypes) != len(gives):
        raise ValueError(f"{target}: {signature} has {len(gives)} results, but dtypes is {dtypes}")
    shapes = (tuple(known[name] for name in names) for names in gives)
    results = tuple(zip(shapes, map(jax.dtypes.canonicalize_dtype, dtypes), strict=True))
    ranks = tuple(map(len, takes))
    description = _Call(target, ranks, frozenset(shared), results, pickle.dumps(attributes))
    outputs = _bind(_with_equal_batch_ranks(arrays, description), description)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _parse(signature: str) -> list[list[list[str]]]:
    """Returns the names of the core dimensions of each operand, and those of each result."""
    compact = "".join(signature.split())
    if not re.fullmatch(f"{_ARRAYS}->{_ARRAYS}", compact):
        raise ValueError(f'{signature!r} is no signature. Write one like "(m,n),(n)->(m)".')
    sides = (re.findall(_DIMENSIONS, side) for side in compact.split("->"))
    return [[re.findall(r"\w+", array) for array in side] for side in sides]


def _core_sizes(
    takes: list[list[str]], arrays: list[jax.Array], known: dict[str, int]
) -> dict[str, int] | None:
    """Adds the size of each dimension that the operands name. Returns None if they do not fit."""
    if len(arrays) != len(takes):
        return None
    for names, array in zip(takes, arrays, strict=True):
        core = zip(reversed(names), reversed(array.shape), strict=False)
        if array.ndim < len(names) or any(known.setdefault(name, n) != n for name, n in core):
            return None
    return known


def _batches(operands: Sequence[Any], call: _Call) -> list[Shape]:
    return [x.shape[: x.ndim - rank] for x, rank in zip(operands, call.core_ranks, strict=True)]


def _with_equal_batch_ranks(operands: list[jax.Array], call: _Call) -> list[jax.Array]:
    batches = _batches(operands, call)
    try:
        rank = len(jnp.broadcast_shapes(*batches))
    except ValueError:
        given = ", ".join(map(str, batches))
        raise ValueError(f"{call.target}: the batch shapes {given} do not broadcast") from None
    pairs = zip(operands, batches, strict=True)
    return [jnp.expand_dims(operand, range(rank - len(batch))) for operand, batch in pairs]


def _bind(operands: list[jax.Array], call: _Call) -> Any:
    if any(call.core_ranks):
        return _primitive.bind(*operands, call=call)
    # The XLA of jax 0.6.2 overlooks the sharding of an operand that is all batch. To the handler,
    # this axis of 1 is one more of the batch's.
    results = tuple(((1, *core), dtype) for core, dtype in call.results)
    widened = call._replace(core_ranks=(1,) * len(operands), results=results)
    outputs = _primitive.bind(*(operand[..., None] for operand in operands), call=widened)
    return [output.squeeze(operands[0].ndim) for output in outputs]


def _result_types(*operands: Any, call: _Call) -> Any:
    """Lets JAX's own operations work out how the results are sharded, which varies by release."""

    def stand_in(*arrays: jax.Array) -> list[jax.Array]:
        pairs = zip(arrays, call.core_ranks, strict=True)
        reduced = (jnp.any(array, tuple(range(-rank, 0))) for array, rank in pairs)
        batch = functools.reduce(jnp.logical_or, reduced)
        return [
            jax.lax.broadcast_in_dim(batch.astype(dtype), batch.shape + core, range(batch.ndim))
            for core, dtype in call.results
        ]

    return jax.make_jaxpr(stand_in)(*operands).out_avals


def _map(operands: Sequence[jax.Array], axes: Sequence[int | None], *, call: _Call) -> Any:
    """Makes the axis of `vmap` one more leading dimension."""
    pairs = zip(operands, axes, strict=True)
    leading = [x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
    return _primitive.bind(*leading, call=call), [0] * len(call.results)


def _refuse_derivative(*_: Any, call: _Call) -> NoReturn:
    raise NotImplementedError(
        f"{call.target} has no derivative. Give it one with jax.custom_jvp or jax.custom_vjp, "
        "or pass its operands through jax.lax.stop_gradient."
    )


def _lower(context: Any, *operands: Any, call: _Call) -> Any:
    batches = _batches(context.avals_in, call)
    batch = jnp.broadcast_shapes(*batches)
    devices = _devices_to_split_over(context) if batch else 1
    shapes = [
        (_shared_batch(own, batch, devices) if index in call.shared else batch)
        + operand.shape[len(batch) :]
        for index, (operand, own) in enumerate(zip(context.avals_in, batches, strict=True))
    ]
    like_result = functools.partial(_broadcast, like=context.avals_out[0], batch_rank=len(batch))
    broadcast = mlir.lower_fun(lambda *arrays: list(map(like_result, arrays, shapes)))
    extra = _partitioning(call.target, batch, shapes, context.avals_out) if devices > 1 else None
    custom_call = _FFI.ffi_lowering(call.target, extra_attributes=extra)
    attributes = pickle.loads(call.pickled_attributes)
    return custom_call(context, *broadcast(context, *operands), **attributes)


def _broadcast(array: jax.Array, shape: Shape, like: Any, batch_rank: int) -> jax.Array:
    """Broadcasts an operand. On an explicit mesh, its batch is then sharded as the result's is."""
    if not hasattr(like, "sharding") or not any(axes := like.sharding.spec[:batch_rank]):
        return jnp.broadcast_to(array, shape)
    sharding = NamedSharding(like.sharding.mesh, PartitionSpec(*axes))
    return jax.lax.broadcast_in_dim(array, shape, range(array.ndim), out_sharding=sharding)


def _devices_to_split_over(context: Any) -> int:
    """Counts the program's devices, but for those that `shard_map` has already split work over."""
    sizes = (size for array in (*context.avals_in, *context.avals_out) for size in array.shape)
    # XLA splits neither symbolic nor empty shapes.
    if not _CAN_SPLIT or not all(isinstance(size, int) and size > 0 for size in sizes):
        return 1
    axes = context.module_context.axis_context
    if not hasattr(axes, "mesh"):
        return getattr(axes, "num_devices", 1)
    return math.prod(size for name, size in axes.mesh.shape.items() if name not in axes.manual_axes)


def _shared_batch(own: Shape, batch: Shape, devices: int) -> Shape:
    """Returns the batch to give an operand that the handler reuses along its last axes of 1."""
    varying = max((axis + 1 for axis, size in enumerate(own) if size != 1), default=0)
    # XLA cuts all operands alike, so along each axis there must be a copy for every device.
    copies = (min(size, devices) if devices > 1 else 1 for size in batch[varying:])
    return (*batch[:varying], *copies)


def _partitioning(
    target: str, batch: Shape, operands: list[Shape], results: Sequence[Any]
) -> dict[str, ir.Attribute]:
    """Returns the attributes that tell XLA's two partitioners, GSPMD and Shardy, of the batch."""
    _allow_splitting(target)
    # Shardy's notation names its factors i to z, and then z_1, z_2 and so on.
    names = itertools.chain("ijklmnopqrstuvwxyz", (f"z_{n}" for n in itertools.count(1)))
    factors: dict[str, int] = {}

    def new_factor(size: int) -> str:
        factors[name := next(names)] = size
        return name

    leading = list(map(new_factor, batch))

    def notation(shapes: Sequence[Shape]) -> str:
        arrays = ([*leading, *map(new_factor, shape[len(batch) :])] for shape in shapes)
        return ", ".join(f"[{', '.join(array)}]" for array in arrays)

    mapping = f"({notation(operands)})->({notation([result.shape for result in results])})"
    sizes = ", ".join(f"{name}={size}" for name, size in factors.items())
    return {
        "mhlo.frontend_attributes": ir.Attribute.parse(f'{{num_batch_dims = "{len(batch)}"}}'),
        "sdy.sharding_rule": ir.Attribute.parse(
            f"#sdy.op_sharding_rule<{mapping} {{{sizes}}}, custom>"
        ),
    }


@functools.cache
def _allow_splitting(target: str) -> None:
    _FFI.register_ffi_target_as_batch_partitionable(target)


_primitive = Primitive("batched_call")
_primitive.multiple_results = True
_primitive.def_impl(functools.partial(xla.apply_primitive, _primitive))
_primitive.def_abstract_eval(_result_types)
ad.primitive_jvps[_primitive] = _refuse_derivative
batching.primitive_batchers[_primitive] = _map
mlir.register_lowering(_primitive, _lower)
