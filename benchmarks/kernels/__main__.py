"""Times the kernels beside stock JAX, in one process, on float32 arrays.

Run it with a Python that has the `jaxlib-kernels` wheel. Both sides are jitted, get the same
arrays on the device, and take turns; each figure is a median.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

import jaxlib_kernels
from benchmarks.kernels import cases

SECONDS_A_TURN = 0.02
# A slow case stops early once it has had this much time and this many turns.
SECONDS_A_CASE, FEWEST_TURNS = 4, 5


def wait_until_idle() -> None:
    """Waits, up to half a second, for a BLAS's threads to stop spinning after the last call."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def one_turn(function: Callable[..., Any], operands: list[jax.Array]) -> float:
    wait_until_idle()
    times: list[float] = []
    while sum(times) < SECONDS_A_TURN:
        start = time.perf_counter()
        jax.block_until_ready(function(*operands))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(case: cases.Case, device: Any, turns: int) -> tuple[float, float]:
    operands = jax.device_put(case.operands, device)
    sides = jax.jit(case.ours), jax.jit(case.stock)
    jax.block_until_ready([side(*operands) for side in sides])  # Compiles them.
    times: list[list[float]] = []
    deadline = time.perf_counter() + SECONDS_A_CASE
    while len(times) < turns and (len(times) < FEWEST_TURNS or time.perf_counter() < deadline):
        times.append([one_turn(side, operands) for side in sides])
    ours, stock = map(statistics.median, zip(*times, strict=True))
    return ours, stock


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--sweep", action="store_true", help="lu and eigh at every size")
    parser.add_argument("--turns", type=int, default=15, help="the most that each side gets")
    parser.add_argument("--json", type=Path, help="also write each row here, a line each")
    return parser.parse_args()


def main() -> None:
    arguments, info = parse(), jaxlib_kernels.build_info()
    device, cores = jax.devices(arguments.platform)[0], len(os.sched_getaffinity(0))
    print(f"jax {jax.__version__}, {device.device_kind}, {cores} cores, {info['lapack']}\n")
    print("| Kernel | Case | Ours, ms | JAX, ms | Speed-up |\n|---|---|---|---|---|")
    rows = ""
    for case in cases.sweep() if arguments.sweep else cases.headline():
        ours, stock = measure(case, device, arguments.turns)
        figures = f"{ours * 1e3:.3f} | {stock * 1e3:.3f} | {stock / ours:.2f}x"
        print(f"| {case.kernel} | {case.detail} | {figures} |", flush=True)
        if arguments.json:
            where = {"kernel": case.kernel, "batch": case.batch, "size": case.size}
            rows += json.dumps({**where, "ours": ours, "stock": stock}) + "\n"
            arguments.json.write_text(rows)


if __name__ == "__main__":
    main()
