"""Which options a workspace's Bazel has."""

import re
from pathlib import Path


def is_pinned_before(workspace: Path, *version: int) -> bool:
    """Whether .bazelversion names a release older than `version`."""
    pin = workspace / ".bazelversion"
    found = re.search(rb"(\d+)\.(\d+)", pin.read_bytes()) if pin.is_file() else None
    return found is not None and (int(found[1]), int(found[2])) < version
