"""Times the main job from a fresh clone of HEAD and an empty cache, then again with nothing to do.

Run it with plain Python. The bytes are those that the machine's network interfaces received, so
leave the machine otherwise idle.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
MAIN_JOB = [sys.executable, "build", "--wheels=jaxlib,jax-cuda-plugin"]


def bytes_received() -> int:
    counters = Path("/sys/class/net").glob("*/statistics/rx_bytes")
    return sum(int(path.read_text()) for path in counters if path.parents[1].name != "lo")


def seconds(command: list[str], clone: Path, runs: int = 1) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, cwd=clone, check=True, capture_output=runs > 1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(clone: Path, cache: Path) -> None:
    before = bytes_received()
    first = seconds(MAIN_JOB, clone)
    fetched = (bytes_received() - before) / 2**20
    again = seconds(MAIN_JOB, clone, runs=7)
    (python,) = cache.glob("environments/*/bin/python")
    direct = seconds([str(python), "-m", "jaxlib_builder", "--version"], clone, runs=21)
    bootstrapped = seconds([sys.executable, "build", "--version"], clone, runs=21)
    print(f"\nOn {os.cpu_count()} cores:")
    print(f"  first build      {first:6.1f} s, {fetched:.0f} MiB received")
    print(f"  nothing to do    {again:6.2f} s")
    print(f"  bootstrap adds   {bootstrapped - direct:6.2f} s to {direct:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        clone, cache = Path(scratch, "clone"), Path(scratch, "cache")
        subprocess.run(["git", "clone", "--quiet", CHECKOUT, clone], check=True)
        os.environ["JAXLIB_BUILDER_CACHE_DIR"] = str(cache)
        try:
            measure(clone, cache)
        finally:
            subprocess.run([sys.executable, "build", "bazel", "shutdown"], cwd=clone, check=False)


if __name__ == "__main__":
    main()
