"""Recognises a folder that `release` wrote, which no other command may write into."""

import json
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"
FORMAT = "jaxlib-builder release"
_MAX_BYTES = 64 << 20


def is_release_folder(folder: Path) -> bool:
    try:
        return bool(read_manifest_json(folder)["format"] == FORMAT)
    except (OSError, KeyError, TypeError, ValueError):
        return False


def read_manifest_json(folder: Path) -> Any:
    if (folder / MANIFEST).stat().st_size > _MAX_BYTES:
        raise ValueError("it is larger than 64 MiB")
    return json.loads((folder / MANIFEST).read_bytes())
