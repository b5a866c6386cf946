"""Finds the byte order marks that Windows editors write and Bazel cannot read."""

import codecs
from pathlib import Path

from jaxlib_builder.errors import Problem

_ENCODINGS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


def byte_order_mark_in(path: Path, *, is_rc_file: bool = False) -> Problem | None:
    """In an rc file the mark spoils only the first line, so a comment or a blank there is safe."""
    try:
        with path.open("rb") as file:
            line = file.readline(1024)
    except OSError:
        return None
    mark = next(filter(line.startswith, _ENCODINGS), None)
    says_nothing = line.removeprefix(codecs.BOM_UTF8).strip()[:1] in (b"", b"#")
    if mark is None or (is_rc_file and says_nothing):
        return None
    return Problem(
        f"{path} starts with a {_ENCODINGS[mark]} byte order mark, which Bazel cannot read.",
        "Save it as UTF-8 without a byte order mark (BOM).",
    )
