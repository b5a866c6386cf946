"""Checks Python files against the grammar of the oldest Python that a wheel for all of them admits.

It runs in the packer, which cannot judge a grammar newer than its own.
"""

import ast
import io
import sys
import tokenize
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.specifiers import SpecifierSet

from jaxlib_builder.targets.python import Python

_OLDEST_MINOR = 11


def syntax_faults(sources: Mapping[str, Path], allowed: SpecifierSet | None) -> Iterator[str]:
    """Yields a sentence for each file that does not compile. `sources` are keyed by their place."""
    ours = sys.version_info.minor
    known = range(_OLDEST_MINOR, ours + 1)
    minors = [each for each in known if Python(f"3.{each}").meets(allowed)] if allowed else [ours]
    for place, file in sources.items() if minors else ():
        try:
            _compile(file.read_bytes(), place, minors[0])
        except (SyntaxError, ValueError) as error:
            yield f"{place} is not valid in Python 3.{minors[0]}: {error}."


def _compile(source: bytes, place: str, minor: int) -> None:
    with warnings.catch_warnings(action="ignore"):
        compile(ast.parse(source, place, feature_version=(3, minor)), place, "exec")
        if minor < 12:
            _refuse_newer_f_strings(source)


def _refuse_newer_f_strings(source: bytes) -> None:
    """Finds what Python 3.12 first allowed between an f-string's braces, as `ast` lets it pass."""
    quotes: list[str] = []
    for token in tokenize.tokenize(io.BytesIO(source).readline):
        kind, text = tokenize.tok_name[token.type], token.string
        if quotes and kind not in ("FSTRING_END", "FSTRING_MIDDLE"):
            breaks_line = kind == "NL" and len(quotes[-1]) == 1
            if breaks_line or kind == "COMMENT" or any(each in text for each in ("\\", *quotes)):
                raise SyntaxError(f"an f-string's braces hold {text!r} on line {token.start[0]}")
        if kind == "FSTRING_START":
            quotes.append(text.lstrip("FRfr"))
        elif kind == "FSTRING_END":
            quotes.pop()
