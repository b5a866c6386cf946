"""Times our builds beside scikit-build-core with ccache: `python -m benchmarks.builds`.

Run it from the top of the repository, with the Python of a development environment, on an idle
machine. Toolchains and the peer's tools are fetched off the clock. Each figure goes to stderr as it
is taken, and the report goes to stdout as Markdown.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.builds import celerite2, report, trials
from benchmarks.builds.chart import chart
from benchmarks.builds.ours import CHECKOUT, copy_checkout, fetch_toolchains
from benchmarks.builds.peer import PeerProject
from benchmarks.builds.project import write_projects
from benchmarks.builds.report import RACES
from benchmarks.builds.tools import Tools, install
from benchmarks.builds.trials import Figures

# The figures that each row needs.
ROWS = {row: (race.ours, race.theirs) for row, race in RACES.items()} | {
    "together": ("ours cold", "apart cold"),
    "cross": ("cross aarch64", "cross native"),
    "scale": ("scale overhead",),
}
DEFAULT_ROWS = [row for row in RACES if not row.startswith("celerite2")]  # Those take minutes.
_PEERS = ("modules", "plain", "sdist")
_OWN_TRIALS = {
    "apart": trials.wheel_by_wheel,
    "cross": trials.cross_and_native,
    "scale": trials.growing,
}


def measure_kernels(tools: Tools | None, repeats: int, scratch: Path, figures: Figures) -> None:
    kernels = copy_checkout(scratch / "sources")
    fetch_toolchains(kernels, scratch)
    if figures.wants("cross"):
        fetch_toolchains(kernels, scratch, "--target_cpu=aarch64")
    peers: dict[str, PeerProject] = {}
    for repeat in range(repeats):
        folder = scratch / str(repeat)
        if figures.wants("ours"):
            with trials.with_ours(kernels, folder, figures.under("ours")) as (built, options):
                if tools and not peers:
                    peers = write_projects(built, options, scratch / "peer")
        for name, project in peers.items():
            if tools and figures.wants(name):
                trials.with_the_peer(project, tools, folder, figures.under(name))
        for name, trial in _OWN_TRIALS.items():
            if figures.wants(name):
                trial(kernels, folder, figures.under(name))


def measure_celerite2(tools: Tools, repeats: int, scratch: Path, figures: Figures) -> None:
    adopted = celerite2.adopt(tools, scratch / "adopted")
    fetch_toolchains(adopted, scratch)
    published = None
    for repeat in range(repeats):
        folder = scratch / str(repeat)
        with trials.with_ours(adopted, folder, figures.under("adopted")) as (built, _):
            published = published or celerite2.as_published(built, tools, scratch / "peer")
        trials.with_the_peer(published, tools, folder, figures.under("sdist"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=ROWS,
        default=DEFAULT_ROWS,
        metavar="ROW",
        help=f"any of {', '.join(ROWS)}; default: {' '.join(DEFAULT_ROWS)}",
    )
    parser.add_argument("--chart", type=Path, metavar="SVG", help="where to write a chart")
    parser.add_argument(
        "--scratch",
        type=Path,
        metavar="FOLDER",
        help="where to work, and to keep the tools for the next run; default: a temporary one",
    )
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats is 1 or more")
    if arguments.scratch:
        arguments.scratch = arguments.scratch.resolve()
        if arguments.scratch.is_relative_to(CHECKOUT):
            parser.error("--scratch must be outside the repository, which the benchmark copies")
        arguments.scratch.mkdir(parents=True, exist_ok=True)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    rows, repeats = set(arguments.rows), arguments.repeats
    figures = Figures({name for row in rows for name in ROWS[row]})
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as temporary:
        scratch = Path(temporary).resolve()
        has_peer = any(map(figures.wants, _PEERS))
        tools = install((arguments.scratch or scratch) / "tools") if has_peer else None
        if any(map(figures.wants, ("ours", *_OWN_TRIALS))):
            measure_kernels(tools, repeats, scratch / "kernels", figures)
        if tools and figures.wants("sdist"):
            measure_celerite2(tools, repeats, scratch / "celerite2", figures)
        versions = tools.versions() if tools else []
    medians = {name: statistics.median(values) for name, values in figures.values.items()}
    print(*report.tables(rows, medians), *report.method(repeats, versions, medians), sep="\n")
    pairs = {
        race.title: (medians[race.ours], medians[race.theirs])
        for row, race in RACES.items()
        if row in rows and race.theirs.startswith(_PEERS)
    }
    if arguments.chart and pairs:
        arguments.chart.write_text(chart(pairs))


if __name__ == "__main__":
    main()
