"""The measurements. Each trial appends to named lists of seconds or counts."""

import re
import shutil
from collections import defaultdict
from pathlib import Path

from benchmarks.builds import peer
from benchmarks.builds.ours import PYTHONS, Clone, edit, fresh_clone, run, timed
from jaxlib_builder.bazel.options import last_value

Figures = defaultdict[str, list[float]]
SOURCE_COUNTS = (20, 200)

_SHORT_RUNS = 7
_EDITS = 3
_GENERATED_BUILD = """\
cc_library(name = "handlers", srcs = glob(["generated_*.cc"]), visibility = ["//visibility:public"])
"""


def fetch_toolchains(scratch: Path) -> dict[str, Path]:
    """Returns each Python's program."""
    with fresh_clone(scratch, None) as clone:
        report = clone.build("--configure_only", f"--python_version={','.join(PYTHONS)}")
    roots = (last_value(e["options"], "repo_env=HERMETIC_PYTHON_ROOT") for e in report["matrix"])
    return {v: Path(f"{root}/bin/python3") for v, root in zip(PYTHONS, roots, strict=True)}


def one_python(scratch: Path, rows: set[str], figures: Figures, theirs: Path | None) -> None:
    """Times one cold build and what can follow it, and writes the peer's projects."""
    with fresh_clone(scratch, scratch / "disk") as clone:
        with timed(figures["cold"]):
            report = clone.build()
        figures["cold compiles"].append(len(report["actions"]["compiled"]))
        with timed(figures["again"]):
            figures["again compiles"].append(len(clone.build()["actions"]["compiled"]))
        for _ in range(_SHORT_RUNS * ("noop" in rows)):
            with timed(figures["noop"]):
                clone.build()
            with timed(figures["bare noop"]):
                run(*report["commands"][0], cwd=clone.root)
        for _ in range(_EDITS * ("edit" in rows)):
            edit(clone.root)
            with timed(figures["edit"]):
                clone.build()
        if theirs:
            peer.write_projects(clone, report["options"], theirs)
    if "clone" in rows:
        with fresh_clone(scratch, scratch / "disk") as second, timed(figures["clone"]):
            assert second.build()["actions"]["compiled"] == []


def four_pythons(scratch: Path, figures: Figures) -> None:
    with fresh_clone(scratch, scratch / "matrix-disk") as clone, timed(figures["matrix"]):
        clone.build(f"--python_version={','.join(PYTHONS)}")


def with_the_peer(theirs: peer.Peer, rows: set[str], figures: Figures) -> None:
    theirs.warm_up()
    with timed(figures["peer cold"]):
        theirs.build(PYTHONS[0])
    assert all(theirs.count_handlers())
    if "matrix" in rows:
        with timed(figures["peer matrix"]):
            for python in PYTHONS[1:]:
                theirs.build(python)
        figures["peer matrix"][-1] += figures["peer cold"][-1]
    for _ in range(_EDITS * ("edit" in rows)):
        edit(theirs.root / "workspace")
        with timed(figures["peer edit"]):
            theirs.build(PYTHONS[0])


def wheel_by_wheel(scratch: Path, figures: Figures) -> None:
    """Times one Bazel run for each wheel, with a define for CUDA's alone and no disk cache."""
    runs = (["--wheels=jaxlib"], ["--wheels=jax-cuda-plugin", "--bazel_options=--copt=-DWITH_CUDA"])
    with fresh_clone(scratch, None) as clone:
        for name in ("apart cold", "apart again"):
            with timed(figures[name]):
                reports = [clone.build(*flags) for flags in runs]
            figures[f"{name} compiles"].append(sum(len(r["actions"]["compiled"]) for r in reports))


def growing(scratch: Path, figures: Figures) -> None:
    """Measures the time outside Bazel as the number of sources grows."""
    with fresh_clone(scratch, scratch / "disk") as clone:
        for count in (1, *SOURCE_COUNTS):  # The first starts the server.
            folder = clone.root / "plugins" / "cpu"
            shutil.rmtree(folder)
            folder.mkdir()
            (folder / "BUILD.bazel").write_text(_GENERATED_BUILD)
            for index in range(count):
                (folder / f"generated_{index}.cc").write_text(f"int kOf{count}Is{index} = 1;\n")
            figures[f"overhead {count}"].append(_overhead(clone))
            figures[f"noop overhead {count}"] += (_overhead(clone) for _ in range(_SHORT_RUNS))


def _overhead(clone: Clone) -> float:
    seconds: list[float] = []
    with timed(seconds):
        clone.build("--wheels=jaxlib")
    log = (clone.state_dir / "bazel.log").read_text()
    return seconds[0] - float(re.findall(r"Elapsed time: ([\d.]+)s", log)[0])
