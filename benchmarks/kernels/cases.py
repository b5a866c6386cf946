"""What is timed: each kernel, and the function of stock JAX that does the same work."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.experimental.sparse as stock_sparse
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry2x32_p

from jaxlib_kernels import blas, linalg, prng, solver, sparse

SIZES = (2, 3, 4, 8, 16, 17, 32, 64, 128, 256, 512)
BATCHES = (1, 16, 100, 1_000, 10_000, 100_000)
# The sweep leaves out batches of more elements than this, which would take minutes a call.
MOST_ELEMENTS = 2**23


class Case(NamedTuple):
    kernel: str
    batch: int
    size: int
    detail: str
    ours: Callable[..., Any]
    stock: Callable[..., Any]
    operands: list[Any]


def headline() -> Iterator[Case]:
    """Yields a few cases of each of the six kernels."""
    yield from _threefry(4 << 20)
    for batch, size in ((100_000, 4), (1, 256), (16, 256)):
        yield from _factorizations(batch, size)
    yield _pivots(10_000, 64)
    yield _cholesky_update(1, 256)
    yield _csr_matvec(200_000, 20)


def sweep() -> Iterator[Case]:
    """Yields `lu` and `eigh` at every size and batch."""
    for size in SIZES:
        for batch in BATCHES:
            if batch * size * size <= MOST_ELEMENTS:
                yield from _factorizations(batch, size)


def _normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _threefry(count: int) -> Iterator[Case]:
    words = list(np.random.default_rng(0).integers(0, 2**32, (4, count), np.uint32))
    one_key = [words[0][0], words[1][0], *words[2:]]
    for keys, operands in (("a key each", words), ("one key", one_key)):
        detail = f"{count:,} blocks, {keys}"
        yield Case("threefry", count, 1, detail, prng.threefry2x32, threefry2x32_p.bind, operands)


def _factorizations(batch: int, size: int) -> Iterator[Case]:
    a, detail = _normal(batch, size, size), f"{batch:,} of {size}x{size}"
    yield Case("lu", batch, size, detail, blas.lu, jax.lax.linalg.lu, [a])
    yield Case("eigh", batch, size, detail, solver.eigh, jnp.linalg.eigh, [a + a.swapaxes(1, 2)])


def _pivots(batch: int, size: int) -> Case:
    pivots = np.random.default_rng(0).integers(np.arange(size), size, (batch, size), np.int32)
    ours = functools.partial(linalg.lu_pivots_to_permutation, size=size)
    stock = functools.partial(jax.lax.linalg.lu_pivots_to_permutation, permutation_size=size)
    return Case("pivots", batch, size, f"{batch:,} of {size}", ours, stock, [pivots])


def _cholesky_update(batch: int, size: int) -> Case:
    operands = [np.triu(_normal(size, size)) + size * np.eye(size, dtype="f4"), _normal(size)]
    sides = linalg.cholesky_update, jax.lax.linalg.cholesky_update
    return Case("cholesky_update", batch, size, f"{size}x{size}", *sides, operands)


def _csr_matvec(rows: int, in_a_row: int) -> Case:
    def stock(data: Any, indices: Any, indptr: Any, x: Any) -> Any:
        matrix = stock_sparse.CSR((data, indices, indptr), shape=(rows, rows))
        return stock_sparse.csr_matvec(matrix, x)

    indices = np.sort(np.random.default_rng(0).integers(0, rows, (rows, in_a_row), np.int32))
    indptr = np.arange(rows + 1, dtype=np.int32) * in_a_row
    operands = [_normal(rows * in_a_row), indices.ravel(), indptr, _normal(rows)]
    detail = f"{rows:,} rows of {in_a_row}"
    return Case("csr_matvec", 1, rows, detail, sparse.csr_matvec, stock, operands)
