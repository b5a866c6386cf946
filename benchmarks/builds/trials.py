"""The measurements. Each side builds cold once, and every later row starts from that build."""

import re
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.builds.ours import PYTHONS, Clone, Project, edit, fresh_clone, run
from benchmarks.builds.peer import PeerClone, PeerProject
from benchmarks.builds.tools import Tools

SOURCE_COUNTS = (20, 200)

_SHORT_RUNS = 7
_GENERATED_BUILD = """\
cc_library(
    name = "handlers",
    srcs = glob(["*.cc"]),
    visibility = ["//visibility:public"],
    deps = ["//plugins/runtime:registry"],
)
"""
# A wheel with no handler is refused.
_HANDLER = """\
#include "plugins/runtime/registry.h"
#include "xla/ffi/api/ffi.h"
static xla::ffi::Error Nothing() { return xla::ffi::Error::Success(); }
JAXLIB_BUILDER_HANDLER("nothing", "cpu", Nothing, xla::ffi::Ffi::Bind());
"""


@dataclass(frozen=True)
class Figures:
    """Holds named lists of seconds or counts. `prefix` goes before each name that is added."""

    wanted: set[str]
    prefix: str = ""
    values: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def under(self, prefix: str) -> "Figures":
        return Figures(self.wanted, f"{self.prefix}{prefix} ", self.values)

    def wants(self, name: str = "") -> bool:
        """Says whether any wanted figure's name starts with the prefix and `name`."""
        return any(each.startswith(self.prefix + name) for each in self.wanted)

    def add(self, name: str, value: float) -> None:
        self.values[self.prefix + name].append(value)
        print(f"{self.prefix}{name}: {round(value, 2):g}", file=sys.stderr, flush=True)

    @contextmanager
    def timed(self, name: str, following: str | None = None) -> Iterator[None]:
        """Times a block, and adds the latest time of `following` if the block continues that."""
        earlier = self.values[self.prefix + following][-1] if following else 0
        start = time.perf_counter()
        yield
        self.add(name, earlier + time.perf_counter() - start)


@contextmanager
def with_ours(
    project: Project, scratch: Path, figures: Figures
) -> Iterator[tuple[Clone, list[str]]]:
    """Takes our times. Yields the first clone and its options while its Bazel server still runs."""
    with fresh_clone(project, scratch, scratch / "disk") as clone:
        with figures.timed("cold"):
            report = clone.build()
        figures.add("cold compiles", len(report["actions"]["compiled"]))
        if figures.wants("matrix"):
            with figures.timed("matrix", following="cold"):
                clone.build(pythons=",".join(PYTHONS))
        with figures.timed("again"):
            figures.add("again compiles", len(clone.build()["actions"]["compiled"]))
        for _ in range(_SHORT_RUNS * figures.wants("noop")):
            with figures.timed("noop"):
                clone.build()
            with figures.timed("bare noop"):
                run(*report["commands"][0], cwd=clone.root)
        for _ in range(project.edits * figures.wants("edit")):
            edit(clone.root / project.edited)
            with figures.timed("edit"):
                compiled = clone.build()["actions"]["compiled"]
            assert compiled, "We did not compile the edited source."
        yield clone, report["options"]
    if figures.wants("clone"):
        with fresh_clone(project, scratch, scratch / "disk") as second, figures.timed("clone"):
            compiled = second.build()["actions"]["compiled"]
        assert not compiled, f"Our second clone compiled {compiled}."


def with_the_peer(project: PeerProject, tools: Tools, scratch: Path, figures: Figures) -> None:
    cache = scratch / f"{figures.prefix}ccache".replace(" ", "-")
    clone = PeerClone(project, tools, scratch, cache)
    with figures.timed("cold"):
        clone.build()
    calls = sum(_note_counts(clone, "cold", figures))
    clone.check_wheels()
    if figures.wants("matrix"):
        with figures.timed("matrix", following="cold"):
            for python in PYTHONS[1:]:
                clone.build(python)
        hits, misses = _note_counts(clone, "later Pythons", figures)
        assert hits > misses, "ccache did not serve the other Pythons."
        clone.check_wheels(PYTHONS[-1])
    for _ in range(project.original.edits * figures.wants("edit")):
        edit(clone.root / project.original.edited)
        with figures.timed("edit"):
            clone.build()
        assert clone.take_counts() == (0, 1), "The peer did not compile just the edited source."
    if figures.wants("clone"):
        second = PeerClone(project, tools, scratch, cache)
        with figures.timed("clone"):
            second.build()
        counts = _note_counts(second, "clone", figures)
        assert counts == (calls, 0), "ccache did not serve the whole second clone."
        second.check_wheels()


def _note_counts(clone: PeerClone, name: str, figures: Figures) -> tuple[int, int]:
    hits, misses = clone.take_counts()
    figures.add(f"{name} hits", hits)
    figures.add(f"{name} misses", misses)
    return hits, misses


def wheel_by_wheel(project: Project, scratch: Path, figures: Figures) -> None:
    """Times one Bazel run for each wheel, with a define for CUDA's alone and no disk cache."""
    runs = {"jaxlib": [], "jax-cuda-plugin": ["--bazel_options=--copt=-DWITH_CUDA"]}
    with fresh_clone(project, scratch, None) as clone:
        for name in ("cold", "again"):
            with figures.timed(name):
                reports = [clone.build(*flags, wheels=wheel) for wheel, flags in runs.items()]
            figures.add(f"{name} compiles", sum(len(r["actions"]["compiled"]) for r in reports))


def cross_and_native(project: Project, scratch: Path, figures: Figures) -> None:
    """Times a cold build for aarch64 and one for this machine, each in a clone of its own."""
    for name, flags in (("aarch64", ["--target_cpu=aarch64"]), ("native", [])):
        with fresh_clone(project, scratch, None) as clone, figures.timed(name):
            clone.build(*flags)


def growing(project: Project, scratch: Path, figures: Figures) -> None:
    """Measures the time outside Bazel as the number of sources grows."""
    with fresh_clone(project, scratch, scratch / "disk") as clone:
        for count in (1, *SOURCE_COUNTS):  # The first starts the server.
            folder = clone.root / "plugins" / "cpu"
            shutil.rmtree(folder)
            folder.mkdir()
            (folder / "BUILD.bazel").write_text(_GENERATED_BUILD)
            (folder / "handler.cc").write_text(_HANDLER)
            for index in range(count):
                (folder / f"generated_{index}.cc").write_text(f"int kOf{count}Is{index} = 1;\n")
            figures.add(f"overhead {count}", _overhead(clone))
            for _ in range(_SHORT_RUNS):
                figures.add(f"noop overhead {count}", _overhead(clone))


def _overhead(clone: Clone) -> float:
    start = time.perf_counter()
    clone.build(wheels="jaxlib")
    seconds = time.perf_counter() - start
    log = (clone.state_dir / "bazel.log").read_text()
    return seconds - float(re.findall(r"Elapsed time: ([\d.]+)s", log)[0])
