"""Signals, rival builds, full disks and odd terminals, around a build that takes no time."""

import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import CHECKOUT, snapshot
from support.jax_shaped import BUILD, built_with, write_checkout
from support.processes import eventually, on_a_small_disk, run, running, start

TOOL = (sys.executable, CHECKOUT / "build")
PYTHON = "--python_version=3.12"
BOTH = "--wheels=jaxlib,cuda-plugin"

# The tool, signalled when the first wheel has been replaced and the second is about to be.
STOPS_WHILE_PUBLISHING = """
import os, sys
from jaxlib_builder import cli

stop, published = int(sys.argv.pop(1)), []

def on_event(event, arguments):
    if event == "os.rename" and "/arriving/" in arguments[0]:
        if published:
            os.kill(os.getpid(), stop)
        published.append(arguments[0])

sys.addaudithook(on_event)
cli.main()
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = write_checkout(tmp_path_factory.mktemp("jax").resolve(), BUILD)
    run(*TOOL, PYTHON, cwd=root)
    yield root
    run(*TOOL, "bazel", "clean", "--expunge", cwd=root)


def build(root, *arguments, **options):
    return json.loads(run(*TOOL, PYTHON, "--json", *arguments, cwd=root, **options).stdout)


@contextmanager
def hanging_build(root):
    """A build whose action is asleep, and a function that finds that action's process ids."""
    mark = uuid.uuid4().hex
    defines = (f"--bazel_options=--define={define}" for define in ("fault=hang", f"mark={mark}"))
    action = partial(running, f"{mark}!")
    with start(*TOOL, PYTHON, BOTH, *defines, cwd=root) as tool:
        eventually(action)
        yield tool, action


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_bazel_and_its_actions(root, stop):
    before = snapshot(root / "dist")
    with hanging_build(root) as (stopped, action):
        stopped.send_signal(stop)
        said = stopped.stderr.read()
    if stop != signal.SIGKILL:
        assert (stopped.returncode, "error: Interrupted." in said) == (130, True)
    eventually(lambda: not action(), seconds=20)
    assert snapshot(root / "dist") == before
    assert len(build(root)["wheels"]) == 1


def test_an_action_ends_even_if_its_wrapper_misses_the_signal(root):
    with hanging_build(root) as (stopped, action):
        status = Path(f"/proc/{action()[0]}/status").read_text()
        wrapper = int(re.search(r"PPid:\s*(\d+)", status)[1])
        os.kill(wrapper, signal.SIGSTOP)
        try:
            stopped.send_signal(signal.SIGINT)
            assert "error: Interrupted." in stopped.stderr.read()
            eventually(lambda: not action(), seconds=20)
        finally:
            with suppress(ProcessLookupError):  # Bazel would wait for it for ever.
                os.kill(wrapper, signal.SIGCONT)
    assert len(build(root)["wheels"]) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_publishing_leaves_whole_wheels(root, tmp_path, stop):
    flags = (BOTH, f"--output_path={tmp_path}")
    build(root, *flags)
    new = snapshot(tmp_path)
    for wheel in tmp_path.iterdir():
        wheel.write_text("earlier")
    before = snapshot(tmp_path)

    tool = (sys.executable, "-c", STOPS_WHILE_PUBLISHING, str(int(stop)))
    with start(*tool, PYTHON, *flags, cwd=root) as stopped:
        said = stopped.stderr.read()
    if stop == signal.SIGKILL:
        assert stopped.returncode == -stop
        left = {wheel.read_bytes() for wheel in tmp_path.glob("*.whl")}
        assert (len(left), left - set(new.values())) == (2, {b"earlier"})
    else:
        assert (stopped.returncode, "error: Interrupted." in said) == (130, True)
        assert snapshot(tmp_path) == before
    assert not running(str(tmp_path))
    build(root, *flags)
    assert snapshot(tmp_path) == new


def test_a_killed_server_costs_one_run(root):
    before = snapshot(root / "dist")
    server = int(run(*TOOL, "bazel", "info", "server_pid", cwd=root).stdout)
    with hanging_build(root) as (orphaned, action):
        os.kill(server, signal.SIGKILL)
        assert "Bazel's server was killed" in orphaned.stderr.read()
    assert orphaned.returncode == 1
    assert snapshot(root / "dist") == before
    assert len(build(root)["wheels"]) == 1
    eventually(lambda: not action(), seconds=20)


def test_two_builds_in_one_workspace_each_get_their_own_options(root, tmp_path):
    def built_for(name):
        flags = (f"--bazel_options=--define=who={name}", f"--output_path={tmp_path / name}")
        return built_with(build(root, *flags)["wheels"][0]["path"])["defines"]["who"]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(built_for, ["one", "another é"])) == ["one", "another é"]


def test_damaged_records_of_the_last_build_are_written_again(root):
    records = [path for path in state_dir_of(root, Host.current()).iterdir() if path.is_file()]
    for path in (*records, root / ".jax_configure.bazelrc"):
        path.write_bytes(b"\xff\x00{ damaged")
    for command in (["explain"], ["bazel", "version"]):
        done = subprocess.run([*TOOL, *command], cwd=root, capture_output=True, text=True)
        assert done.returncode in (1, 2)
        assert "Unexpected" not in done.stderr
    assert len(build(root)["wheels"]) == 1
    run(*TOOL, "explain", cwd=root)


def test_a_full_disk_under_bazel_is_named_and_the_next_run_works(root, tmp_path):
    # Bazel first frees what the last build wrote, so a small wheel may still fit.
    large = f"{BOTH} --bazel_options=--define=fault=large --output_path={tmp_path / 'dist'}"
    script = f"""
        "$@" && cat /dev/zero > "$0/filler"
        "$@" {large}; echo "status $?"
        rm "$0/filler"; "$@" {large}; echo "status $?"
        "$1" "$2" bazel shutdown
    """
    command = [*TOOL, PYTHON, f"--bazel_startup_options=--output_base={tmp_path}/base"]
    done = on_a_small_disk(tmp_path, script, *command, size="64m", cwd=root)
    build(root)
    assert re.findall(r"status (\d+)", done.stdout) in (["1", "0"], ["2", "0"]), done.stderr
    assert re.search(r"error: .*(is full|free)", done.stderr)
    assert "Unexpected" not in done.stderr


def test_a_full_output_folder_keeps_its_wheels_and_the_next_run_works(root, tmp_path):
    name = Path(build(root)["wheels"][0]["path"]).name
    script = f"""
        echo earlier > "$0/{name}"; cat /dev/zero > "$0/filler"
        "$@" >&2; echo "$? $(cat "$0/{name}") $(ls -A "$0")"
        rm "$0/filler"; "$@" >&2; echo $?
        cmp "$0/{name}" "dist/{name}"
    """
    done = on_a_small_disk(tmp_path, script, *TOOL, PYTHON, f"--output_path={tmp_path}", cwd=root)
    assert done.stdout.split() == ["1", "earlier", "filler", name, "0"], done.stderr
    assert f"Cannot publish to {tmp_path}: No space left on device" in done.stderr


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_does_not_stop_the_build(root, tmp_path, form):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*TOOL, PYTHON, *form, f"--output_path={tmp_path}"]
    assert subprocess.run(command, cwd=root, stdout=writer, stderr=writer).returncode == 0
    os.close(writer)
    assert [path.suffix for path in tmp_path.iterdir()] == [".whl"]


def test_a_narrow_ascii_terminal_without_colour(root):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    terminal = {**os.environ, "TERM": "xterm", "LC_ALL": "C", "NO_COLOR": "1"}
    terminal.pop("COLUMNS", None)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    screen = b""
    with subprocess.Popen([*TOOL, PYTHON], cwd=root, env=terminal, **streams) as shown:
        os.close(theirs)
        with suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert shown.returncode == 0
    assert not re.search(rb"\x1b\[(\d+;)*[39]\d(;\d+)*m", screen)
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", screen.decode("ascii"))
    table = text[text.index("Wheel") : text.index("Actions")]
    assert max(map(len, table.splitlines())) <= 60
    assert Path(text.split()[-1]).name.startswith("jaxlib-")


def test_a_conda_environments_libraries_change_no_wheel(root, tmp_path):
    before = build(root)["wheels"]
    shell = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CC": "/bin/false", "CFLAGS": "-x"}
    for name, stops_bazel in [("libcudart.so.12", False), ("libstdc++.so.6", True)]:
        (tmp_path / name).write_text("nonsense")
        done = run(*TOOL, PYTHON, "--json", "--refresh_path", cwd=root, env=shell)
        assert json.loads(done.stdout)["wheels"] == before
        assert ("LD_LIBRARY_PATH" in done.stderr) == stops_bazel
    build(root, "--refresh_path")
