"""Tests and times the kit's kernels beside this Python's JAX, and writes a report.

It installs nothing and needs no network. The exit status is 1 if any step failed.
"""

import argparse
import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

DESCRIBE = """
import json, platform, sys, scipy, jax, jaxlib_kernels, my_kernels
print(f"Python {platform.python_version()}, jax {jax.__version__}, {jax.devices(sys.argv[1])}")
print(*{device.device_kind for device in jax.devices(sys.argv[1])})
print(json.dumps(jaxlib_kernels.build_info(), indent=1))
"""


class Step(NamedTuple):
    title: str
    passed: bool
    seconds: float
    output: str


class Kit:
    """The unpacked kit, whose steps share one time limit."""

    def __init__(self, folder: Path, platform: str, seconds: float) -> None:
        self.folder, self.deadline = folder, time.monotonic() + seconds
        paths = [str(folder / "site"), os.environ.get("PYTHONPATH", "")]
        self.environment = os.environ | {
            "JAX_PLATFORMS": "cuda,cpu" if platform == "gpu" else "cpu",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "PYTHONUNBUFFERED": "1",
            "REQUIRE_GPU": "1" if platform == "gpu" else "",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Several processes share the GPU.
        }

    def python(self, title: str, *arguments: str) -> Step:
        """Runs a step, and stops it when the kit's time is up."""
        start = time.monotonic()
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            command = [sys.executable, *arguments]
            try:
                status = subprocess.call(
                    command,
                    cwd=self.folder,
                    env=self.environment,
                    stdout=log,
                    stderr=log,
                    timeout=self.deadline - start,
                )
                ending = f"\nExit status {status}." if status else ""
            except subprocess.TimeoutExpired:
                ending = "\nStopped at the time limit. Give --minutes more."
            log.seek(0)
            step = Step(title, not ending, time.monotonic() - start, log.read().strip() + ending)
        print(
            f"{'passed' if step.passed else 'FAILED'}  {step.seconds:5.0f} s  {title}", flush=True
        )
        return step

    def test(self, file: Path) -> Step:
        name = str(file.relative_to(self.folder))
        return self.python(name, "-m", "pytest", "-q", "--tb=short", name)


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks the kit and its wheels, but for the plugins of a CUDA that JAX does not use here."""
    zipfile.ZipFile(archive).extractall(folder)
    wheels = {wheel: re.findall(r"_(cuda\d+)-", wheel.name) for wheel in folder.glob("wheels/*")}
    packed = sorted({cuda for found in wheels.values() for cuda in found}, reverse=True)
    used = [c for c in packed if any(importlib.metadata.distributions(name=f"jax-{c}-plugin"))]
    for wheel, cuda in wheels.items():
        if cuda in ([], (used or packed)[:1]):
            zipfile.ZipFile(wheel).extractall(folder / "site")


def run_steps(kit: Kit, arguments: argparse.Namespace) -> list[Step]:
    steps = [kit.python("The machine and the wheels", "-c", DESCRIBE, arguments.platform)]
    if not steps[0].passed:
        return steps
    files = sorted(kit.folder.glob("tests/*/test_*.py"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        steps += threads.map(kit.test, files)
    benchmark = "-m", "benchmarks.kernels", f"--platform={arguments.platform}"
    steps.append(kit.python("Beside stock JAX", *benchmark, f"--turns={arguments.turns}"))
    if arguments.sweep:
        steps.append(kit.python("Every size", *benchmark, f"--turns={arguments.turns}", "--sweep"))
    return steps


def report(steps: list[Step]) -> str:
    failed = [step.title for step in steps if not step.passed]
    verdict = f"Failed: {', '.join(failed)}." if failed else "Every step passed."
    sections = (f"## {s.title} ({s.seconds:.0f} s)\n\n````\n{s.output}\n````" for s in steps)
    return "\n\n".join(["# Report of the GPU kit", verdict, *sections]) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--platform", choices=("gpu", "cpu"), default="gpu", help="cpu rehearses")
    parser.add_argument("--minutes", type=float, default=7.5, help="the limit on the whole run")
    parser.add_argument("--turns", type=int, default=5, help="of each side, in the benchmark")
    parser.add_argument("--sweep", action="store_true", help="also time lu and eigh at every size")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, arguments.report.open("w") as written:
        unpack(Path(__file__).parent, Path(folder))
        steps = run_steps(Kit(Path(folder), arguments.platform, arguments.minutes * 60), arguments)
        written.write(report(steps))
    print(f"The report is in {arguments.report}.")
    return 0 if all(step.passed for step in steps) else 1


if __name__ == "__main__":
    sys.exit(main())
