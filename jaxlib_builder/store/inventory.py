"""Records the size of each file of a toolchain, to notice when one goes missing or is cut short.

An inventory has two lines of JSON. The first lists the vital files (programs, large files and
those at the top), and is short enough to check before every build.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

_SCHEMA = 1
_LARGE = 2**18


def write_inventory(tree: Path, path: Path) -> None:
    vital: dict[str, int] = {}
    others: dict[str, int] = {}
    for name, size in _sizes(tree):
        is_vital = size >= _LARGE or "/" not in name or name.startswith("bin/")
        (vital if is_vital else others)[name] = size
    parts = ({"schema": _SCHEMA, "sizes": sizes} for sizes in (vital, others))
    path.write_text("".join(json.dumps(part) + "\n" for part in parts))


def first_damaged(tree: Path, path: Path, *, thorough: bool) -> str | None:
    """Returns the first file whose size has changed. An unreadable inventory reports none."""
    try:
        with path.open() as file:
            parts = [json.loads(line) for line in (file if thorough else [file.readline()])]
        sizes = [each for p in parts if p["schema"] == _SCHEMA for each in p["sizes"].items()]
    except (OSError, AttributeError, KeyError, TypeError, ValueError):
        return None
    return next((name for name, size in sizes if _size_of(f"{tree}/{name}") != size), None)


def size_on_disk(tree: Path) -> int:
    return sum(size for _, size in _sizes(tree))


def _sizes(tree: Path) -> Iterator[tuple[str, int]]:
    for folder, subfolders, names in os.walk(tree):
        # Python rewrites its bytecode as it sees fit.
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
        for path in (f"{folder}/{name}" for name in sorted(names)):
            yield path.removeprefix(f"{tree}/"), _size_of(path) or 0


def _size_of(path: str) -> int | None:
    try:
        return os.lstat(path).st_size
    except OSError:
        return None
