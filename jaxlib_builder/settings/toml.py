"""Reads a TOML file that a person wrote."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxlib_builder.errors import RefusedError

_MAX_BYTES = 1 << 20


def read_toml(path: Path, parse_float: Callable[[str], object] = float) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise RefusedError(f"{path} is larger than 1 MiB.", "Check that it is the right file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=parse_float)
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise RefusedError(
            f"Cannot read {path}: {error}.", "It must be TOML, in UTF-8, with text in quotes."
        ) from error
