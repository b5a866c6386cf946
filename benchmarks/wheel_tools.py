"""Times verify, pack and retag against auditwheel and wheel, on JAX's published wheels.

Run it with the Python of a development environment, on an idle machine. Every figure is for a
whole process, and is the median of runs that alternate with the peer's.
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parent.parent
RELEASE = "0.10.2"
PROJECTS = ("jaxlib", "jax_cuda12_plugin", "jax_cuda12_pjrt")
JOBS = (*(f"verify-{project}" for project in PROJECTS), "pack", "pack-fast", "retag")
NEW_TAG = "manylinux_2_28_x86_64"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    wheel_size: int


@dataclass(frozen=True)
class Contest:
    """A peer's command, and ours for the same job by name. Each is a module with its arguments."""

    peer: tuple[str | Path, ...]
    ours: dict[str, tuple[str | Path, ...]]


def contests(wheels: dict[str, Path], tree: Path, copy: Path) -> list[Contest]:
    verifying = [
        Contest(("auditwheel", "show", wheel), {f"verify-{project}": ("verify", wheel)})
        for project, wheel in wheels.items()
    ]
    packing = Contest(
        ("wheel", "pack", tree),
        {"pack": ("pack", tree), "pack-fast": ("pack", tree, "--compression=fast")},
    )
    tagging = (f"--platform-tag={NEW_TAG}", copy)
    retagging = Contest(("wheel", "tags", *tagging), {"retag": ("retag", *tagging)})
    return [*verifying, packing, retagging]


def run(command: tuple[str | Path, ...], folder: Path) -> Run:
    """Runs a module in `folder`, and removes the wheel that it writes there."""
    before = set(folder.rglob("*.whl"))
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT)}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", *command], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command} failed.")
    written = set(folder.rglob("*.whl")) - before
    size = sum(path.stat().st_size for path in written)
    for path in written:
        path.unlink()
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, size)


def time_and_print(contest: Contest, folder: Path, runs: int) -> None:
    peer: list[Run] = []
    ours: dict[str, list[Run]] = {title: [] for title in contest.ours}
    for _ in range(runs):
        peer.append(run(contest.peer, folder))
        for title, command in contest.ours.items():
            ours[title].append(run(("jaxlib_builder", *command), folder))
    peer_seconds = statistics.median(each.seconds for each in peer)
    for title, results in ours.items():
        seconds = statistics.median(each.seconds for each in results)
        growth = results[0].wheel_size / peer[0].wheel_size - 1 if peer[0].wheel_size else None
        print(
            f"{title:25} {seconds:6.2f} s {peer_seconds:6.2f} s {peer_seconds / seconds:6.1f}x "
            f"{max(each.megabytes for each in results):5.0f} MB "
            f"{max(each.megabytes for each in peer):6.0f} MB "
            + ("" if growth is None else f"{growth:+7.1%}"),
            flush=True,
        )


def fetch(folder: Path, projects: Collection[str]) -> dict[str, Path]:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={folder}"]
    target = ["--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_27_x86_64"]
    subprocess.run([*pip, *target, *(f"{name}=={RELEASE}" for name in projects)], check=True)
    return {name: next(folder.glob(f"{name}-{RELEASE}-*.whl")) for name in projects}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--downloads", type=Path, help="a folder that keeps the wheels")
    parser.add_argument(
        "--only", nargs="+", choices=(*JOBS, "verify"), default=JOBS, help="the jobs to time"
    )
    arguments = parser.parse_args()
    jobs = set(arguments.only)
    if "verify" in jobs:
        jobs.update(job for job in JOBS if job.startswith("verify-"))
    projects = [name for name in PROJECTS if name == "jaxlib" or f"verify-{name}" in jobs]
    # As pip did for the peers. It matters where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(CHECKOUT / "jaxlib_builder", quiet=2)
    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name), Path(name, "work")
        wheels = fetch((arguments.downloads or scratch).absolute(), projects)
        # Both retaggers write beside the wheel that they are given.
        (folder / "retag").mkdir(parents=True)
        copy = Path(shutil.copy(wheels["jaxlib"], folder / "retag"))
        unpack = [sys.executable, "-m", "wheel", "unpack", f"--dest={scratch}", str(copy)]
        subprocess.run(unpack, check=True, stdout=subprocess.DEVNULL)
        print(f"On {os.cpu_count()} cores.")
        print(f"{'':25}     ours     peer   ratio   memory    peer's    size")
        for contest in contests(wheels, scratch / f"jaxlib-{RELEASE}", copy):
            if ours := {job: command for job, command in contest.ours.items() if job in jobs}:
                time_and_print(Contest(contest.peer, ours), folder, arguments.runs)


if __name__ == "__main__":
    main()
