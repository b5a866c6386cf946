"""The kernels' derivatives, written in JAX so that it can transpose and differentiate them.

A rule takes a kernel's operands, its results and the operands' tangents, and returns the tangents
of the results. None stands for a tangent that is known to be zero.
"""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

Arrays = Sequence[jax.Array]
Tangents = Sequence[jax.Array | None]
Rule = Callable[[Arrays, Arrays, Tangents], Arrays]

# A GPU would otherwise round float32 operands to ten bits.
_matmul = functools.partial(jnp.matmul, precision="highest")
_solve = jax.lax.linalg.triangular_solve


def differentiable(kernel: Callable[..., Any], rule: Rule) -> Callable[..., Any]:
    """Returns `kernel` with the derivative `rule`. Its float results must precede integer ones."""
    function = jax.custom_jvp(kernel)

    def jvp(operands: Arrays, tangents: Sequence[Any]) -> tuple[Any, Any]:
        answer = function(*operands)
        results, structure = jax.tree.flatten(answer)
        floats = [result for result in results if jnp.issubdtype(result.dtype, jnp.floating)]
        given = [None if isinstance(tangent, SymbolicZero) else tangent for tangent in tangents]
        changes: list[Any] = [SymbolicZero(jax.typeof(each).to_tangent_aval()) for each in results]
        has_work = all(array.size for array in (*operands, *floats))
        if has_work and any(tangent is not None for tangent in given):
            # The rules rely on promotion, which a user's program may have turned off.
            with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
                changes[: len(floats)] = _sharded_like(floats, rule)(operands, results, given)
        return answer, jax.tree.unflatten(structure, changes)

    function.defjvp(jvp, symbolic_zeros=True)
    return function


def _sharded_like(results: Arrays, rule: Rule) -> Rule:
    """Leaves the inside of `rule` to XLA's partitioner, as an explicit mesh refuses indexing."""
    shardings = tuple(jax.typeof(result).sharding for result in results)
    axes = shardings[0].mesh.explicit_axes
    if not axes:
        return rule
    home = "jax.sharding" if hasattr(jax.sharding, "auto_axes") else "jax.experimental.shard"
    auto_axes = importlib.import_module(home).auto_axes
    return cast(Rule, auto_axes(rule, axes=axes, out_sharding=shardings))


# These multiply, since `where` fails in a rule under vmap on an explicit mesh, in jax 0.6.2.
def _upper(square: jax.Array) -> jax.Array:
    return square * jnp.tri(square.shape[-1], dtype=square.dtype).T


def _strictly_lower(square: jax.Array) -> jax.Array:
    return square * jnp.tri(square.shape[-1], k=-1, dtype=square.dtype)


def lu_tangents(_operands: Arrays, results: Arrays, tangents: Tangents) -> Arrays:
    """Differentiates `a[permutation] = L @ U`, holding the permutation fixed."""
    (factors, _pivots, permutation), (da,) = results, tangents
    assert da is not None
    *_batch, m, n = factors.shape
    k = min(m, n)
    da = jnp.vectorize(lambda rows, order: rows[order], signature="(m,n),(m)->(m,n)")(
        da, permutation
    )
    square = factors[..., :k, :k]
    lower, upper = _strictly_lower(square) + jnp.eye(k, dtype=square.dtype), _upper(square)
    divide_by_lower = functools.partial(
        _solve, lower, left_side=True, lower=True, unit_diagonal=True
    )
    # inv(L) da inv(U) is inv(L) dL, which is strictly lower, plus dU inv(U), which is upper.
    both = _solve(upper, divide_by_lower(da[..., :k, :k]))
    d_lower, d_upper = _matmul(lower, _strictly_lower(both)), _matmul(_upper(both), upper)
    d_square = d_lower + d_upper
    if m > k:
        below = _solve(upper, da[..., k:, :] - _matmul(factors[..., k:, :], d_upper))
        return (jnp.concatenate([d_square, below], axis=-2),)
    if n > k:
        beside = divide_by_lower(da[..., k:] - _matmul(d_lower, factors[..., k:]))
        return (jnp.concatenate([d_square, beside], axis=-1),)
    return (d_square,)


def eigh_tangents(_operands: Arrays, results: Arrays, tangents: Tangents) -> Arrays:
    """Differentiates `(a + a.T) / 2 = vectors @ diag(values) @ vectors.T`."""
    (values, vectors), (da,) = results, tangents
    assert da is not None
    moved = _matmul((da + da.mT) / 2, vectors)
    identity = jnp.eye(values.shape[-1], dtype=values.dtype)
    gaps = values[..., None, :] - values[..., :, None] + identity
    rotation = _matmul(vectors.mT, moved) * (1 - identity) / gaps
    # The values' tangent does not depend on the gaps, which are zero where a value repeats.
    return (vectors * moved).sum(axis=-2), _matmul(vectors, rotation)


def cholesky_update_tangents(operands: Arrays, results: Arrays, tangents: Tangents) -> Arrays:
    """Differentiates `updated.T @ updated = r.T @ r + outer(w, w)`, in `r`'s upper triangle."""
    (r, w), (updated,), (dr, dw) = operands, results, tangents
    n = updated.shape[-1]

    def divided(rows: jax.Array) -> jax.Array:
        return _solve(updated, jnp.broadcast_to(rows, (*updated.shape[:-2], rows.shape[-2], n)))

    # Dividing before multiplying keeps the condition number from being squared.
    terms = []
    if dr is not None:
        terms.append(_matmul(divided(_upper(r)).mT, divided(_upper(dr))))
    if dw is not None:
        terms.append(divided(w[..., None, :]).mT * divided(dw[..., None, :]))
    half = functools.reduce(jnp.add, terms)
    # half + half.T is also X + X.T, for the upper-triangular X = d_updated inv(updated).
    return (_matmul(_upper(half) + _strictly_lower(half).mT, updated),)


def csr_matvec_tangents(operands: Arrays, _results: Arrays, tangents: Tangents) -> Arrays:
    """Differentiates the product, which is linear in `data` and in `x`."""
    (data, indices, indptr, x), (d_data, _, _, dx) = operands, tangents
    # XLA would evaluate a constant pattern while compiling: slowly, and in jax 0.6.2 wrongly.
    indices, indptr = map(jax.lax.optimization_barrier, (indices, indptr))
    # An operand that the batch shares stays shared, as does the work on a shared pattern.
    product = jnp.vectorize(_csr_product, signature="(e),(e),(p),(n)->(m)")
    terms = [
        product(entries, indices, indptr, vector)
        for entries, vector in ((d_data, x), (data, dx))
        if entries is not None and vector is not None
    ]
    return (functools.reduce(jnp.add, terms),)


def _csr_product(data: jax.Array, indices: jax.Array, indptr: jax.Array, x: jax.Array) -> jax.Array:
    """Multiplies one matrix by one vector, with zero for each row that the kernel makes NaN."""
    count, begin, end = len(data), indptr[:-1], indptr[1:]
    strays = jnp.pad(jnp.cumsum((indices < 0) | (indices >= len(x)), dtype=jnp.int32), (1, 0))
    live = (begin >= 0) & (begin < end) & (end <= count) & (strays[begin] == strays[end])

    def count_up_to_each_entry(offsets: jax.Array) -> jax.Array:
        marks = jnp.zeros_like(indices).at[offsets].add(live.astype(jnp.int32), mode="drop")
        return jnp.cumsum(marks, dtype=jnp.int32)

    begun, ended = count_up_to_each_entry(begin), count_up_to_each_entry(end)
    used = begun > ended
    # Entries are summed in pieces, cut wherever a row begins or ends. A row is one piece, unless
    # offsets that descend have made it overlap another.
    piece = begun + ended
    terms = data * _take(x, indices, used)
    sums = jax.ops.segment_sum(terms, _only(piece, used), 2 * len(begin) + 1, mode="drop")
    first, last, totals = piece[begin], piece[end - 1], jnp.cumsum(sums)
    is_cut = live & (last > first)
    return _take(sums, first, live) + (_take(totals, last, is_cut) - _take(totals, first, is_cut))


def _take(vector: jax.Array, indices: jax.Array, wanted: jax.Array) -> jax.Array:
    """Returns `vector[indices]` where `wanted`, and zero elsewhere."""
    return vector.at[_only(indices, wanted)].get(mode="fill", fill_value=0)


def _only(indices: jax.Array, wanted: jax.Array) -> jax.Array:
    """Moves unwanted indices out of range, so that not even a NaN passes through them."""
    return jnp.maximum(indices, ~wanted * np.int32(2**31 - 1))
