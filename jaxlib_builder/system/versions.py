"""Reads the versions of programs, which follow no standard."""

import re


def version_numbers(version: str | None) -> tuple[int, ...]:
    """Returns the numbers that a version starts with: (7, 7, 0) for 7.7.0rc1, () for latest."""
    found = re.match(r"[0-9]{1,9}(\.[0-9]{1,9}){0,2}", (version or "").rpartition("/")[2])
    return tuple(map(int, found[0].split("."))) if found else ()
