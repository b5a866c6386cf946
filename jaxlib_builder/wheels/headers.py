"""The `Key: value` headers that METADATA and WHEEL start with."""

import re

_HEADER = re.compile(r"([!-9;-~]+):(.*)")
_HUGE_NUMBER = re.compile(r"(?<![0-9])[0-9]{1000}")  # Python will not read much longer ones.


def parse_headers(content: bytes) -> dict[str, list[str]]:
    """The values by lower-case key. Raises ValueError unless the file is UTF-8.

    The email package reads them the same way, but takes longer to import than a plugin to hash.
    """
    headers: dict[str, list[str]] = {}
    block = content.decode().replace("\r\n", "\n").partition("\n\n")[0]
    for line in re.sub(r"\n(?=[ \t])", "", block).split("\n"):
        if not (header := _HEADER.fullmatch(line)):
            break
        if _HUGE_NUMBER.search(line):
            raise ValueError(f"its {header[1]} holds a number that is too long to be a version")
        headers.setdefault(header[1].lower(), []).append(header[2].strip())
    return headers


def spdx_expression(text: str) -> str | None:
    """A License-Expression as it should be spelled, or None if it is not one."""
    from packaging.licenses import canonicalize_license_expression

    try:
        return canonicalize_license_expression(text)
    except (MemoryError, RecursionError, ValueError):
        return None
