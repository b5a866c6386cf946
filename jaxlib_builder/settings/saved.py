"""The settings that last configured a workspace, kept for the `bazel` command."""

import json
from pathlib import Path
from typing import get_args

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.files import write_private
from jaxlib_builder.settings.model import SETTINGS, Settings

SETTINGS_FILE = "settings.json"
_SCHEMA = 1


def save_settings(settings: Settings, folder: Path) -> None:
    values = {
        name: getattr(settings, name)
        for name, setting in SETTINGS.items()
        if getattr(settings, name) != setting.default
    }
    document = {"schema": _SCHEMA, "settings": values}
    write_private(folder / SETTINGS_FILE, json.dumps(document, indent=2, default=str))


def load_settings(folder: Path) -> Settings:
    """Returns the defaults when nothing has been saved."""
    path = folder / SETTINGS_FILE
    if not path.exists():
        return Settings()
    try:
        document = json.loads(path.read_bytes())
        if document["schema"] != _SCHEMA:
            raise ValueError(f"its format is version {document['schema']}")
        values = document["settings"]
        for name, value in values.items():
            if isinstance(value, list):
                values[name] = tuple(value)
            elif Path in get_args(SETTINGS[name].type):
                values[name] = Path(value)
        return Settings(**values)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise RefusedError(
            f"Cannot read the saved settings in {path}: {error}.",
            "Run `jaxlib-builder build --configure_only` to save them again.",
        ) from error
