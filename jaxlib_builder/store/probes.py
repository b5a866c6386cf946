"""Asks the machine's own Bazel and clang for their versions. Nothing here starts a download."""

import os
import re
from pathlib import Path

from jaxlib_builder.system import process

# Bazelisk is a few megabytes. Bazel is several times larger, and not worth searching.
_LARGEST_BAZELISK = 20 * 2**20


def is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)  # noqa: PTH113 - it never raises.


def is_bazelisk(program: Path) -> bool:
    if "bazelisk" in program.name or "bazelisk" in program.resolve().name:
        return True
    try:
        is_small = program.stat().st_size <= _LARGEST_BAZELISK
        return is_small and b"BAZELISK_HOME" in program.read_bytes()
    except OSError:
        return False


def bazel_version(program: Path, workspace: Path | None) -> str | None:
    """Asks a Bazel for its version. Never pass Bazelisk, which downloads a Bazel to answer."""
    if not program.stat().st_size:  # A failed download leaves an empty file.
        return None
    # In the workspace, because Debian's `bazel` is a script that reads .bazelversion.
    answer = process.ask([str(program), "--version"], cwd=workspace)
    found = re.search(r"^bazel ([0-9]+\.[0-9]+\.[0-9]+)", answer or "", re.MULTILINE)
    return found[1] if found else None


def clang_major(program: Path) -> int | None:
    """Returns a clang's major version, even behind a wrapper, or None for another compiler."""
    answer = process.ask([str(program), "-E", "-P", "-"], given="__clang_major__\n")
    found = re.search(r"^\s*([0-9]{1,3})\s*$", answer or "", re.MULTILINE)
    return int(found[1]) if found else None
