"""Presses Tab in a real Bash."""

import os
import pty
import re
import select
import subprocess
import sys

import pytest

from support import CHECKOUT
from support.processes import run

# Ctrl-A, then quoting the line and printing it, shows what completion made of it.
SHOW_THE_LINE = "\x01printf '<%s>\\n' '\x05'\n"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    program = folder / "jaxlib-builder"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m jaxlib_builder "$@"\n')
    program.chmod(0o755)
    (folder / "wheelhouse").mkdir()
    path = f"{folder}:{os.environ['PATH']}"
    return {"PATH": path, "PYTHONPATH": str(CHECKOUT), "HOME": str(folder), "TERM": "dumb"}


@pytest.fixture(scope="module")
def press_tab(environment):
    terminal, device = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    shell = subprocess.Popen(
        ["bash", "--norc", "-i"],
        env=environment,
        cwd=environment["HOME"],
        start_new_session=True,
        **streams,
    )

    def press(typed):
        os.write(terminal, f"jaxlib-builder {typed}\t{SHOW_THE_LINE}".encode())
        screen = ""
        while not (line := re.search(r"<jaxlib-builder (.*)>\r\n", screen)):
            assert select.select([terminal], [], [], 60)[0], screen
            screen += os.read(terminal, 4096).decode()
        return line[1].strip()

    os.write(terminal, b'eval "$(jaxlib-builder completion bash)"; echo ready$?\n')
    screen = b""
    while b"ready0" not in screen:
        assert select.select([terminal], [], [], 60)[0], screen
        screen += os.read(terminal, 4096)
    yield press
    shell.kill()
    shell.wait()
    os.close(terminal)
    os.close(device)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("rel", "release"),
        ("--python_v", "--python_version"),
        ("release --wheel_type=ni", "release --wheel_type=nightly"),
        ("--offline --wheels=jaxlib,jax-cuda-pl", "--offline --wheels=jaxlib,jax-cuda-plugin"),
        ("build --output_path wheelh", "build --output_path wheelhouse/"),
        ("verify wheelh", "verify wheelhouse/"),
    ],
)
def test_bash(press_tab, typed, completed):
    assert press_tab(typed) == completed


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script_and_whole_words(environment, shell):
    script = run("jaxlib-builder", "completion", shell, env=environment).stdout
    assert f"_JAXLIB_BUILDER_COMPLETE={shell}_complete" in script
    asked = {
        "_JAXLIB_BUILDER_COMPLETE": f"{shell}_complete",
        "COMP_WORDS": "jaxlib-builder release --wheel_type=ni",
        "COMP_CWORD": "2" if shell == "zsh" else "--wheel_type=ni",
    }
    assert "--wheel_type=nightly" in run("jaxlib-builder", env=environment | asked).stdout
