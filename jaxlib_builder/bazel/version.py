"""The Bazel that a workspace pins, which decides the options that it has."""

import re
from pathlib import Path

from jaxlib_builder.system.versions import version_numbers


def read_bazel_pin(workspace: Path) -> str | None:
    """The version that the workspace's .bazelversion names."""
    pin = workspace / ".bazelversion"
    text = pin.read_text(encoding="utf-8-sig", errors="replace") if pin.is_file() else ""
    found = re.search(r"^\s*([^#\s]\S*)", text, re.MULTILINE)
    return found[1] if found else None


def is_pinned_before(workspace: Path, major: int, minor: int) -> bool:
    """A pin with no minor version, such as 7.x, stands for the last one."""
    pinned = version_numbers(read_bazel_pin(workspace))[:2]
    return bool(pinned) and pinned < (major, minor)[: len(pinned)]
