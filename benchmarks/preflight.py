"""Times a dry run with preflight against the same one with --skip_checks.

Run it in a workspace with the Python that has jaxlib-builder. Its arguments are the build's flags.
"""

import statistics
import subprocess
import sys
import time

RUNS = 11
DRY_RUN = [sys.executable, "-m", "jaxlib_builder", "build", "--dry_run", *sys.argv[1:]]


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    pairs = [(seconds(DRY_RUN), seconds([*DRY_RUN, "--skip_checks"])) for _ in range(RUNS)]
    checked, unchecked = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"with preflight {checked:.2f} s, without {unchecked:.2f} s: {checked / unchecked:.2f}x")


if __name__ == "__main__":
    main()
