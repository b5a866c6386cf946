"""What last configured a workspace, kept so that the `bazel` command plans the same again."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.system.files import write_private

SETTINGS_FILE = "settings.json"
_SCHEMA = 1
_FOLLOWED = ("JAXCI_XLA_GIT_DIR", "LD_LIBRARY_PATH", "PATH", "ROCM_PATH", "USE_BAZEL_VERSION")


class Saved(NamedTuple):
    """Settings, with the variables that their plan followed. One that was not set is None."""

    settings: Settings
    environment: Mapping[str, str | None]

    def restored(self, host: Host) -> Host:
        merged = {**host.environment, **self.environment}
        return replace(host, environment={k: v for k, v in merged.items() if v is not None})


def save_settings(settings: Settings, host: Host, folder: Path) -> None:
    values = {
        name: getattr(settings, name)
        for name, setting in SETTINGS.items()
        if getattr(settings, name) != setting.default
    }
    environment = {name: host.environment.get(name) for name in _FOLLOWED}
    document = {"schema": _SCHEMA, "settings": values, "environment": environment}
    write_private(folder / SETTINGS_FILE, json.dumps(document, indent=2, default=str))


def load_settings(folder: Path) -> Saved | None:
    path = folder / SETTINGS_FILE
    if not path.exists():
        return None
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
        return Saved(Settings(**values), dict(document.get("environment", {})))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise RefusedError(
            f"Cannot read the saved settings in {path}: {error}.",
            "Run `jaxlib-builder build --configure_only` to save them again.",
        ) from error
