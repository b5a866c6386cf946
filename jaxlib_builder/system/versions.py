"""Versions of programs, which follow no standard."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet


def version_numbers(version: str | None) -> tuple[int, ...]:
    """As many numbers as it starts with: three for 7.7.0rc1, one for 7.x, none for latest."""
    found = re.match(r"[0-9]{1,9}(\.[0-9]{1,9}){0,2}", (version or "").rpartition("/")[2])
    return tuple(map(int, found[0].split("."))) if found else ()


def admits_python(allowed: "SpecifierSet", version: str) -> bool:
    """Whether a `Requires-Python` allows any patch release of a version such as 3.12."""
    return any(f"{version}.{patch}" in allowed for patch in range(30))
