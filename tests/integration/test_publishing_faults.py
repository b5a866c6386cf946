"""The publishing step of a real process, stopped at each of its worst moments."""

import signal
import subprocess
import sys
from unittest.mock import ANY

import pytest

from support import CHECKOUT, snapshot
from support.processes import run

# Signals itself at the given moment. Each rename has two: as it starts, and as it returns.
PUBLISHER = """
import os, signal, sys
from pathlib import Path
from jaxlib_builder.output.publish import publish

built, dist, stop, moment = Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:])
for each in (signal.SIGINT, signal.SIGTERM):
    signal.signal(each, signal.default_int_handler)

def on_call(frame, event, function):
    global moment
    if function in (os.rename, os.replace) and (moment := moment - 1) == -1:
        os.kill(os.getpid(), stop)

sys.setprofile(on_call)
publish(sorted(built.iterdir()), dist)
"""


def publisher(built, dist, stop=0, moment=-1):
    return [sys.executable, "-c", PUBLISHER, built, dist, str(int(stop)), str(moment)]


def build(folder, text):
    (folder / "lib").mkdir(parents=True)
    for name in ("a.whl", "b.whl", "lib/setup.py"):
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def dist(tmp_path):
    run(*publisher(build(tmp_path / "old", "old"), tmp_path / "dist"), cwd=CHECKOUT)
    (tmp_path / "dist" / "lib" / "mine.txt").write_text("mine")
    return tmp_path / "dist"


@pytest.mark.parametrize("moment", range(10))
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_loses_nothing_and_the_next_run_finishes(tmp_path, dist, stop, moment):
    before, built = snapshot(dist), build(tmp_path / "new", "new")
    stopped = subprocess.run(
        publisher(built, dist, stop, moment), cwd=CHECKOUT, capture_output=True
    )
    assert stopped.returncode != 0
    if stop == signal.SIGKILL:
        assert {path.read_text() for path in dist.glob("*.whl")} <= {"old", "new"}
    else:
        assert snapshot(dist) == before
    run(*publisher(built, dist), cwd=CHECKOUT)
    expected = {k: b"new" if v == b"old" else v for k, v in before.items()}
    assert snapshot(dist) == expected | {"lib/.jaxlib-builder-files.json": ANY}
