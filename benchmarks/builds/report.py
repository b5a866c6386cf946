"""Writes the medians and the peer's set-up as Markdown."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from benchmarks.builds import celerite2
from benchmarks.builds.peer import CCACHE_SETTINGS
from benchmarks.builds.trials import SOURCE_COUNTS
from jaxlib_builder.store.locks import find_lock


class Race(NamedTuple):
    """A row's title, and the names of the two figures that it compares."""

    title: str
    ours: str
    theirs: str


RACES = {
    "matrix": Race("Four Pythons, cold", "ours matrix", "modules matrix"),
    "cold": Race("One Python, cold", "ours cold", "modules cold"),
    "edit": Race("One edited source", "ours edit", "modules edit"),
    "clone": Race("Second clone, warm cache", "ours clone", "modules clone"),
    "noop": Race("No-op, beside bare Bazel", "ours noop", "ours bare noop"),
    "one-wheel": Race("One wheel on both sides, cold", "ours cold", "plain cold"),
    "one-wheel-edit": Race("One wheel on both sides, one edit", "ours edit", "plain edit"),
    "one-wheel-clone": Race("One wheel on both sides, second clone", "ours clone", "plain clone"),
    "celerite2-cold": Race("celerite2, cold", "adopted cold", "sdist cold"),
    "celerite2-edit": Race("celerite2, one edited source", "adopted edit", "sdist edit"),
    "celerite2-clone": Race("celerite2, second clone", "adopted clone", "sdist clone"),
}


def tables(rows: set[str], medians: Mapping[str, float]) -> Iterator[str]:
    if races := [race for row, race in RACES.items() if row in rows]:
        yield "\n| Work | Ours | Peer | Ratio |\n|---|---|---|---|"
    for race in races:
        ours, theirs = medians[race.ours], medians[race.theirs]
        yield f"| {race.title} | {ours:.2f} s | {theirs:.2f} s | {_as_ratio(ours / theirs)} |"
    if "together" in rows:
        yield "\n| Build | Together | One Bazel run per wheel |\n|---|---|---|"
        for title, name in (("Cold", "cold"), ("Again, with no change", "again")):
            cells = (
                f"{medians[way]:.1f} s, {medians[f'{way} compiles']:.0f} compiler runs"
                for way in (f"ours {name}", f"apart {name}")
            )
            yield f"| {title} | {' | '.join(cells)} |"
    if "cross" in rows:
        cross, native = medians["cross aarch64"], medians["cross native"]
        yield "\n| Build | For aarch64 | Native | Ratio |\n|---|---|---|---|"
        yield f"| Cold | {cross:.1f} s | {native:.1f} s | {_as_ratio(cross / native)} |"
    if "scale" in rows:
        few, many = SOURCE_COUNTS
        yield f"\n| Time outside Bazel | {few} sources | {many} sources | Growth |"
        yield "|---|---|---|---|"
        for title, name in (("Compiling them all", "overhead"), ("No-op", "noop overhead")):
            small, large = medians[f"scale {name} {few}"], medians[f"scale {name} {many}"]
            yield f"| {title} | {small:.2f} s | {large:.2f} s | {large / small:.2f}x |"


def method(repeats: int, versions: list[str], medians: Mapping[str, float]) -> Iterator[str]:
    cores = len(os.sched_getaffinity(0))
    yield f"\nEach time is a median over {repeats} repeat{'s' * (repeats > 1)}, on {cores} cores."
    if versions:
        yield "\nThe peer's set-up:\n"
        for text in _set_up(versions, medians):
            yield textwrap.fill(f"- {text}", 100, subsequent_indent="  ", break_on_hyphens=False)


def _set_up(versions: list[str], medians: Mapping[str, float]) -> Iterator[str]:
    def served(name: str) -> str:
        hits, misses = medians[f"{name} hits"], medians[f"{name} misses"]
        return f"{hits:.0f} of {hits + misses:.0f} compiles"

    yield f"{', '.join(versions)}, and our locked clang {find_lock('clang').version}."
    yield (
        "No build isolation, a `build/{wheel_tag}` folder that is kept, then `auditwheel repair`. "
        "Tools are installed beforehand on both sides. Our times include verification, and our "
        "cold build and second clone include starting Bazel's server."
    )
    settings = ", ".join(f"`{name}={value}`" for name, value in CCACHE_SETTINGS.items())
    yield (
        f"ccache runs every C++ and CUDA compile, with `base_dir` at the clone, {settings}. "
        "It is empty where our disk cache is empty, and warm where ours is warm."
    )
    if "modules cold" in medians or "plain cold" in medians:
        yield (
            "The CPU and CUDA wheels are two projects, built one after the other. Their sources, "
            "nvcc, architectures and C++ flags are read from our Bazel build, and they are handed "
            "its generated headers. nvcc has `--threads=0`, and `target_precompile_headers` "
            "precompiles any header that we do, for the same sources."
        )
    if "modules cold" in medians:
        yield (
            f"It builds a nanobind {find_lock('nanobind').version} module for each Python. "
            "Only nanobind and a binding of two functions see Python's headers."
        )
    if "modules matrix" in medians:
        yield (
            "On both sides, four Pythons are the cold build for one and then a build for the rest. "
            f"For those three, ccache served {served('modules later Pythons')}."
        )
    if "plain cold" in medians:
        yield (
            'For "one wheel on both sides" it builds our plain library, with no nanobind, and '
            '`wheel.py-api = "py3"`.'
        )
    if "sdist cold" in medians:
        yield (
            f"celerite2 {celerite2.VERSION} is its own sdist, with jax {celerite2.JAX} and our "
            f"pybind11 {find_lock('pybind11').version}. It has our `-O` and `-m` flags and, like "
            "ours, no link-time optimisation. Ours is the same sdist, adopted by `init`."
        )
    for race in RACES.values():
        if race.theirs.endswith("clone") and race.theirs in medians:
            yield f'In "{race.title}", ccache served {served(race.theirs)}.'


def _as_ratio(ratio: float) -> str:
    return f"{1 / ratio:.2f}x faster" if ratio < 1 else f"{ratio:.2f}x its time"
