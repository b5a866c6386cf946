"""The command line, stopped or short of space while it fetches a tiny stand-in for Bazel."""

import dataclasses
import os
import signal
import subprocess
import sys

import pytest

from support import snapshot
from support.jax_shaped import BUILD, write_checkout
from support.mirror import LOCK, PACKAGE, WHEEL, serving
from support.processes import eventually, on_a_small_disk, run, running, start

# An install makes its links once the archives are unpacked, and before its rename.
TOOL = """
import os, sys
from pathlib import Path
from jaxlib_builder import cli
from jaxlib_builder.store import locks

def on_event(event, _):
    if event == "os.symlink" and "STOP_THE_INSTALL" in os.environ:
        os.kill(os.getpid(), int(os.environ["STOP_THE_INSTALL"]))

sys.addaudithook(on_event)
locks.LOCKS_DIR = Path(sys.argv.pop(1))
cli.main()
"""
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]


@pytest.fixture
def mirror(monkeypatch):
    with serving(monkeypatch) as server:
        monkeypatch.setenv("JAXLIB_BUILDER_CONDA_MIRROR", server.url)
        yield server


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLIB_BUILDER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def configure(mirror, cache, tmp_path, monkeypatch):
    """Gives the command for a new workspace. Without `pip`, it is spared pip's start-up time."""
    monkeypatch.setenv("PATH", os.defpath)

    def command(name="jax", pip=False):
        lock = dataclasses.replace(LOCK, name="bazel", version="7.7.1", pypi=LOCK.pypi * pip)
        (tmp_path / "bazel-7.7.1.json").write_text(lock.to_json())
        root = write_checkout(tmp_path / name, BUILD)
        (root / "dist").mkdir()
        (root / "dist" / "earlier.whl").write_text("earlier")
        flags = ("--configure_only", "--python_version=3.12", f"--workspace={root}")
        return (sys.executable, "-c", TOOL, tmp_path, *flags)

    return command


def toolchains_in(cache):
    return [path for path in (cache / "toolchains").iterdir() if path.is_dir()]


@pytest.mark.parametrize("stop", SIGNALS)
@pytest.mark.parametrize("stage", ["conda", "pip", "install"])
def test_a_signal_leaves_nothing_to_trust(configure, mirror, cache, tmp_path, stage, stop):
    command = configure(pip=stage == "pip")
    before = snapshot(tmp_path / "jax")
    # pip's wheel comes after the conda package and the index.
    mirror.faults += {"conda": ["stall"], "pip": [None, None, "stall"], "install": []}[stage]
    variables = {"STOP_THE_INSTALL": str(int(stop))} if stage == "install" else {}
    with start(*command, env=os.environ | variables) as stopped:
        if stage != "install":
            eventually(lambda: not mirror.faults)
            stopped.send_signal(stop)
        said = stopped.stderr.read()

    if stop == signal.SIGKILL:
        assert stopped.returncode == -stop
    else:
        assert stopped.returncode == 130
        assert said.endswith("error: Interrupted.\nRun the command again to carry on.\n")
        assert "Traceback" not in said
        assert toolchains_in(cache) == []
    eventually(lambda: not running(str(cache)), seconds=5)
    assert snapshot(tmp_path / "jax") == before

    run(*command)
    (folder,) = toolchains_in(cache)
    assert (folder / "stable" / "tool").is_file()


def test_two_workspaces_that_share_an_empty_store_download_once(configure, mirror, cache):
    children = [subprocess.Popen(each) for each in [configure(name, pip=True) for name in "ab"]]
    assert [child.wait(60) for child in children] == [0, 0]
    assert list(filter(None, mirror.requests)) == [PACKAGE, WHEEL]
    assert len(toolchains_in(cache)) == 1


def test_a_full_disk_is_named_and_the_next_run_works(configure, cache):
    script = """
        cat /dev/zero > "$0/filler"; "$@"; test $? = 1 || exit 1
        rm "$0/filler"; "$@"
    """
    done = on_a_small_disk(cache, script, *configure())
    assert done.returncode == 0, done.stderr
    assert "There is no space for bazel 7.7.1" in done.stderr


@pytest.mark.parametrize("home", ["/proc", "/proc/nobody"], ids=["read-only", "missing"])
def test_a_home_that_cannot_be_written_is_told_the_way_out(configure, home):
    homeless = os.environ | {"HOME": home, "XDG_CACHE_HOME": "", "JAXLIB_BUILDER_CACHE_DIR": ""}
    command = ("unshare", "--map-user=1000", "--map-group=1000", *configure())
    assert "with JAXLIB_BUILDER_CACHE_DIR" in run(*command, env=homeless, status=2).stderr
    run(*command, env=os.environ | {"HOME": home})
