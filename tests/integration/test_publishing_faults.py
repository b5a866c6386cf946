"""The publishing step of a real process, stopped at its worst moment or short of space."""

import signal
import subprocess
import sys

import pytest

from support import CHECKOUT, snapshot, unavailable
from support.processes import run

# Signals itself after the given number of renames into or out of the output folder.
PUBLISHER = """
import os, signal, sys
from pathlib import Path
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.publish import publish

built, dist, stop, renames = Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:])
for each in (signal.SIGINT, signal.SIGTERM):
    signal.signal(each, signal.default_int_handler)

def on_event(event, arguments):
    global renames
    if event == "os.rename" and (renames := renames - 1) == -1:
        os.kill(os.getpid(), stop)

sys.addaudithook(on_event)
try:
    publish(sorted(built.iterdir()), dist)
except BuilderError as error:
    sys.exit(error.message)
"""


def publisher(built, dist, stop=0, renames=-1):
    return [sys.executable, "-c", PUBLISHER, built, dist, str(int(stop)), str(renames)]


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


@pytest.mark.parametrize("renames", range(4))
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_loses_nothing_and_the_next_run_finishes(tmp_path, dist, stop, renames):
    before, built = snapshot(dist), build(tmp_path / "new", "new")
    stopped = subprocess.run(
        publisher(built, dist, stop, renames), cwd=CHECKOUT, capture_output=True
    )
    assert stopped.returncode != 0
    if stop == signal.SIGKILL:
        assert {path.read_text() for path in dist.glob("*.whl")} <= {"old", "new"}
    else:
        assert snapshot(dist) == before
    run(*publisher(built, dist), cwd=CHECKOUT)
    assert snapshot(dist) == {k: b"new" if v == b"old" else v for k, v in before.items()}


def test_a_full_disk_keeps_the_earlier_wheels(tmp_path):
    script = """
        mkdir "$0" && mount -t tmpfs -o size=256k none "$0" || exit 77
        echo old > "$0/a.whl"; cat /dev/zero > "$0/filler"
        "$@"; echo "$? $(cat "$0/a.whl") $(ls -A "$0")"
        rm "$0/filler"; "$@"; cat "$0/a.whl"
    """
    dist = tmp_path / "dist"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, dist]
    command += publisher(build(tmp_path / "new", "new"), dist)
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    if done.returncode == 77 or done.stderr.startswith("unshare"):
        unavailable(f"A small disk needs a mount namespace: {done.stderr}")
    assert done.stdout.split() == ["1", "old", "a.whl", "filler", "new"]
    assert f"Cannot publish to {dist}: No space left on device" in done.stderr
