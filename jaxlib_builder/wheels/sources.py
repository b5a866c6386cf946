"""The digests of the sources that a wheel's binaries were compiled from.

Two wheels of a project that give one file different digests were built on either side of an edit.
"""

import hashlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

_HEADER = re.compile(r"\.(H|cuh|h|h\+\+|hh|hpp|hxx|inc|inl|ipp|tcc|tpp)$")
# The group is empty where a macro names the file.
_INCLUDE = re.compile(rb"""(?m)^\W*?#\s*include\w*\s*(?:["<](?:[^">\n]*/)?([^">\n]+))?""")


def source_digests(declared: Collection[str]) -> dict[str, str]:
    """Returns a digest by path. A header counts only if a source includes a file of its name.

    A glob often gives every header to the CPU's library and to the GPU's, whichever reads it.
    """
    unread = {path for path in declared if _HEADER.search(path)}
    waiting, digests = list(set(declared) - unread), {}
    while waiting:
        content = Path(path := waiting.pop()).read_bytes()
        digests[path] = source_digest(content)
        names = {name.decode(errors="replace") for name in _INCLUDE.findall(content)}
        included = {each for each in unread if "" in names or each.rpartition("/")[2] in names}
        unread -= included
        waiting += included
    return dict(sorted(digests.items()))


def source_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def recorded_sources(record: Mapping[str, Any] | None) -> dict[str, str]:
    """Returns the digests in a build record. A record may have none."""
    sources = (record or {}).get("sources")
    return sources if isinstance(sources, dict) else {}
