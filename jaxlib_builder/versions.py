"""Versions of programs, which follow no standard."""

import re


def version_numbers(version: str | None) -> tuple[int, ...]:
    """As many numbers as it starts with: three for 7.7.0rc1, one for 7.x, none for latest."""
    found = re.match(r"[0-9]{1,9}(\.[0-9]{1,9}){0,2}", (version or "").rpartition("/")[2])
    return tuple(map(int, found[0].split("."))) if found else ()
