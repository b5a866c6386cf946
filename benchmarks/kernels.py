"""Times the CPU kernels beside stock JAX, in one process.

Run it with a Python that has the `jaxlib-kernels` wheel. Both sides are jitted, get the same
arrays on the device, and take turns; each figure is a median.
"""

import functools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry2x32_p

import jaxlib_kernels
from jaxlib_kernels import blas, prng, solver

TURNS = 7
SECONDS_A_TURN = 0.1
# OpenBLAS's and MKL's threads spin for a while after a call, which would slow the other side.
SECONDS_BETWEEN_TURNS = 0.25


class Case(NamedTuple):
    name: str
    ours: Callable[..., Any]
    stock: Callable[..., Any]
    operands: list[Any]


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    words = list(random.integers(0, 2**32, (4, 4 << 20), np.uint32))
    threefry = functools.partial(Case, ours=prng.threefry2x32, stock=threefry2x32_p.bind)
    yield threefry("threefry, 4M blocks, a key each", operands=words)
    yield threefry("threefry, 4M blocks, one key", operands=[words[0][0], words[1][0], *words[2:]])
    for count, n in ((100_000, 4), (1, 256), (16, 256)):
        a = random.normal(size=(count, n, n)).astype(np.float32)
        batch = f"{count:,} of {n}x{n} float32"
        yield Case(f"lu, {batch}", blas.lu, jax.lax.linalg.lu, [a])
        yield Case(f"eigh, {batch}", solver.eigh, jnp.linalg.eigh, [a + a.swapaxes(1, 2)])


def one_turn(function: Callable[..., Any], operands: list[jax.Array]) -> float:
    time.sleep(SECONDS_BETWEEN_TURNS)
    jax.block_until_ready(function(*operands))  # Compiles, and wakes the threads.
    times: list[float] = []
    while sum(times) < SECONDS_A_TURN:
        start = time.perf_counter()
        jax.block_until_ready(function(*operands))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(case: Case) -> tuple[float, float]:
    operands = jax.device_put(case.operands, jax.devices("cpu")[0])
    sides = jax.jit(case.ours), jax.jit(case.stock)
    turns = [[one_turn(side, operands) for side in sides] for _ in range(TURNS)]
    ours, stock = map(statistics.median, zip(*turns, strict=True))
    return ours, stock


def main() -> None:
    info = jaxlib_kernels.build_info()
    cores = len(os.sched_getaffinity(0))
    print(f"jax {jax.__version__}, {cores} cores, {info['target_cpu_features']}, {info['lapack']}")
    print(f"{'':34}{'ours, ms':>10}{'JAX, ms':>10}{'speed-up':>10}")
    for case in cases():
        ours, stock = measure(case)
        figures = f"{ours * 1e3:10.2f}{stock * 1e3:10.2f}{stock / ours:9.2f}x"
        print(f"{case.name:34}{figures}", flush=True)


if __name__ == "__main__":
    main()
