"""Reads the files of a wheel's `.dist-info` folder."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from packaging.tags import Tag

BUILD_RECORD = "jaxlib-builder.json"
# The record's key for the build id of each library that has separate debug symbols.
DEBUG_SYMBOLS = "debug_symbols"

_HUGE_NUMBER = re.compile(r"(?<![0-9])[0-9]{1000}")  # Python will not read much longer ones.


def dist_info_file(wheel: Path, name: str) -> bytes | None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            folder, _, rest = member.partition("/")
            if folder.endswith(".dist-info") and rest == name:
                return archive.read(member)
    return None


def parse_headers(content: bytes) -> dict[str, list[str]]:
    """Returns the headers of METADATA or WHEEL by lower-case key, or raises ValueError."""
    from email.parser import HeaderParser

    headers: dict[str, list[str]] = {}
    # The description that follows the headers can be long.
    block = content.decode().replace("\r\n", "\n").partition("\n\n")[0]
    for key, value in HeaderParser().parsestr(block).items():
        if _HUGE_NUMBER.search(value):
            raise ValueError(f"its {key} holds a number that is too long to be a version")
        headers.setdefault(key.lower(), []).append(value.replace("\n", "").strip())
    return headers


def with_tags(wheel_file: bytes, tags: Iterable[Tag]) -> bytes:
    """Returns the file WHEEL with other tags."""
    headers = wheel_file.decode().replace("\r\n", "\n").partition("\n\n")[0].splitlines()
    kept = [line for line in headers if not re.match("tag:", line, re.IGNORECASE)]
    return "".join(f"{line}\n" for line in [*kept, *sorted(f"Tag: {t}" for t in tags)]).encode()


def spdx_expression(text: str) -> str | None:
    """Returns an SPDX licence expression in its normal spelling, or None if it is invalid."""
    from packaging.licenses import canonicalize_license_expression

    try:
        return canonicalize_license_expression(text)
    except (MemoryError, RecursionError, ValueError):
        return None
