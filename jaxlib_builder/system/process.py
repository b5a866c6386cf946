"""Runs other programs. Commands are argument lists: no shell sees them."""

import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import CommandStarted, Emit

_SECONDS_TO_STOP = 15
_SECONDS_TO_ANSWER = 10
_PR_SET_PDEATHSIG = 1

# Changes to this process's environment. None unsets a variable.
Variables = Mapping[str, str | None]


def run(
    arguments: Sequence[str],
    on_line: Callable[[str], None],
    emit: Emit,
    cwd: Path | None = None,
    extra_environment: Variables | None = None,
    watch: Callable[[Callable[[], None]], AbstractContextManager[object]] = nullcontext,
    meanwhile: Callable[[], object] = lambda: None,
) -> int:
    """Passes each line of a program's output to `on_line`, and returns its exit status.

    `watch` is entered while the program runs, and is given a function that asks it to stop.
    `meanwhile` is called once the program has started, and must be brief: its output has to wait.
    """
    emit(CommandStarted(tuple(arguments)))
    try:
        child = subprocess.Popen(
            arguments,
            cwd=cwd,
            env=_environment_with(extra_environment) if extra_environment else None,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            preexec_fn=_stop_with_parent(),
        )
    except OSError as error:
        raise BuilderError(
            f"Cannot start {arguments[0]}: {error.strerror}.",
            "Check that it is a program for this machine, on a disk that allows execution.",
        ) from error
    with child, watch(child.terminate):
        assert child.stdout is not None
        try:
            meanwhile()
            for line in child.stdout:
                on_line(line.rstrip("\n"))
        except BaseException:
            _stop(child)
            raise
    return child.returncode


def _environment_with(variables: Variables) -> dict[str, str]:
    merged = {**os.environ, **variables}
    return {name: value for name, value in merged.items() if value is not None}


def ask(
    arguments: Sequence[str],
    *,
    given: str = "",
    cwd: Path | None = None,
    variables: Variables | None = None,
) -> str | None:
    """Runs a quick, read-only program and returns its output, or None if it fails or hangs."""
    try:
        return subprocess.run(
            arguments,
            cwd=cwd,
            env=_environment_with(variables) if variables else None,
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS_TO_ANSWER,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def _stop_with_parent() -> Callable[[], object] | None:
    """Returns a `preexec_fn` by which Linux stops the child even if this process is killed."""
    if sys.platform != "linux":
        return None
    import ctypes

    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM))


def _stop(child: "subprocess.Popen[str]") -> None:
    # Asked politely, Bazel's client cancels the build in its server before it exits.
    child.terminate()
    try:
        child.communicate(timeout=_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        child.kill()
