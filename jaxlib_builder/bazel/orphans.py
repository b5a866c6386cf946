"""Ends the actions that a killed Bazel server leaves running. Only sandboxed ones die with it."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def stop_orphans(execution_root: Path) -> None:
    """Each runs under Bazel's process-wrapper, which passes a SIGTERM on to all of its children."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_wrapper = (process / "exe").readlink().name == "process-wrapper"
            if is_wrapper and (process / "cwd").samefile(execution_root):
                os.kill(int(process.name), signal.SIGTERM)
