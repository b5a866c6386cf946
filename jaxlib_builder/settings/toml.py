"""Reads a TOML file that a person wrote."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxlib_builder.errors import RefusedError

_MAX_BYTES = 1 << 20


def read_toml(path: Path, parse_float: Callable[[str], object] = float) -> dict[str, Any]:
    text = ""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise RefusedError(f"{path} is larger than 1 MiB.", "Check that it is the right file.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text, parse_float=parse_float)
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"Cannot read {path}: {error}.", _advice(text, error)) from error


def _advice(text: str, error: Exception) -> str:
    """Returns advice for a syntax error, naming a look-alike such as a curly quote."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        line, column = map(int, place.groups())
        found = text.split("\n")[line - 1][column - 1 : column]
        if not found.isascii():
            import unicodedata

            return f"The character there is {unicodedata.name(found, ascii(found))}. Retype it."
    return "It must be TOML, in UTF-8, with text in quotes."
