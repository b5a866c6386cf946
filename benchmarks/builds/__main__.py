"""Times builds of the CPU and CUDA wheels beside scikit-build-core: `python -m benchmarks.builds`.

Run it from the top of the repository, with the Python of a development environment, on an idle
machine. Toolchains and the peer's tools are fetched first, off the clock.
"""

import argparse
import os
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.builds import peer, trials
from benchmarks.builds.chart import chart

# Each row's title, and the figure that ours is compared with.
RACES = {
    "matrix": ("Four Pythons, cold", "peer matrix"),
    "cold": ("One Python, cold", "peer cold"),
    "edit": ("One edited source", "peer edit"),
    "clone": ("Second clone, warm disk cache", "peer cold"),
    "noop": ("No-op, against bare Bazel", "bare noop"),
}
ROWS = (*RACES, "together", "scale")


def measure(rows: set[str], repeats: int, scratch: Path) -> dict[str, float]:
    figures: trials.Figures = defaultdict(list)
    pythons = trials.fetch_toolchains(scratch)
    needs_peer = any(RACES[row][1].startswith("peer") for row in rows & RACES.keys())
    tools = peer.install_tools(scratch / "tools") if needs_peer else None
    for repeat in range(repeats):
        folder = scratch / str(repeat)
        theirs = peer.Peer(folder / "peer", tools, pythons) if tools else None
        if rows != {"scale"}:
            trials.one_python(folder, rows, figures, theirs.root if theirs else None)
        if theirs:
            trials.with_the_peer(theirs, rows, figures)
        if "matrix" in rows:
            trials.four_pythons(folder, figures)
        if "together" in rows:
            trials.wheel_by_wheel(folder, figures)
        if "scale" in rows:
            trials.growing(folder, figures)
    return {name: statistics.median(values) for name, values in figures.items()}


def report(rows: set[str], medians: dict[str, float]) -> Iterator[str]:
    if races := [row for row in RACES if row in rows]:
        yield "\n| Work | Ours | Peer | Ratio |\n|---|---|---|---|"
    for row in races:
        title, rival = RACES[row]
        ours, theirs = medians[row], medians[rival]
        yield f"| {title} | {ours:.2f} s | {theirs:.2f} s | {_as_ratio(ours / theirs)} |"
    if "together" in rows:
        yield "\n| Build | Together | One Bazel run per wheel |\n|---|---|---|"
        for title, name in (("Cold", "cold"), ("Again, with no change", "again")):
            cells = (
                f"{medians[way]:.1f} s, {medians[f'{way} compiles']:.0f} compiler runs"
                for way in (name, f"apart {name}")
            )
            yield f"| {title} | {' | '.join(cells)} |"
    if "scale" in rows:
        few, many = trials.SOURCE_COUNTS
        yield f"\n| Time outside Bazel | {few} sources | {many} sources | Growth |"
        yield "|---|---|---|---|"
        for title, name in (("Compiling them all", "overhead"), ("No-op", "noop overhead")):
            small, large = medians[f"{name} {few}"], medians[f"{name} {many}"]
            yield f"| {title} | {small:.2f} s | {large:.2f} s | {large / small:.2f}x |"


def _as_ratio(ratio: float) -> str:
    return f"{1 / ratio:.2f}x faster" if ratio < 1 else f"{ratio:.2f}x its time"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, help="default: all")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="where to write a chart")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats is 1 or more")
    rows = set(arguments.rows)
    with tempfile.TemporaryDirectory() as scratch:
        medians = measure(rows, arguments.repeats, Path(scratch).resolve())
    print(f"Medians of {arguments.repeats} on {len(os.sched_getaffinity(0))} cores.")
    print("\n".join(report(rows, medians)))
    pairs = {
        title: (medians[row], medians[rival])
        for row, (title, rival) in RACES.items()
        if row in rows and rival.startswith("peer")
    }
    if arguments.chart and pairs:
        arguments.chart.write_text(chart(pairs))


if __name__ == "__main__":
    main()
