"""The JSON schema of a settings file, for editors and validators."""

from typing import Any

from jaxlib_builder.settings.config_file import ACCELERATOR_NAME, CONFIG_FILE, SCHEMA
from jaxlib_builder.settings.layers import KNOWN
from jaxlib_builder.settings.model import Form, Setting
from jaxlib_builder.settings.values import choices_of, kind_of

# A number with a point is left out, so that an editor marks 3.10 before the tool has to.
_TEXT = {"type": ["string", "integer"]}
_TYPES: dict[str, dict[str, Any]] = {
    "switch": {"type": "boolean"},
    "count": {"type": "integer", "minimum": 1},
    "list": {"type": ["string", "integer", "array"], "items": _TEXT},
    "repeated": {"type": ["string", "array"], "items": {"type": "string"}},
    "path": {"type": "string"},
    "text": _TEXT,
}


def json_schema() -> dict[str, Any]:
    """Returns the schema of jaxlib-builder.toml, which also fits [tool.jaxlib-builder]."""
    table = {"$ref": "#/$defs/table"}
    profiles = {"description": "Chosen with --profile.", "type": "object"}
    release = {
        "description": "Settings for `release` alone, with a table for any one accelerator.",
        "patternProperties": {f"^({ACCELERATOR_NAME.pattern})$": table},
    }
    keys = {name: _property(setting) for name, setting in KNOWN.items()}
    for name in (name for name in KNOWN if "_" in name):
        keys[name.replace("_", "-")] = {"$ref": f"#/$defs/settings/properties/{name}"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": CONFIG_FILE,
        **_settings_and(
            {
                "schema": {"description": "The version of this format.", "const": SCHEMA},
                "profiles": {**profiles, "additionalProperties": table},
                "profile": {"$ref": "#/properties/profiles"},
                "release": {**release, **_settings_and({})},
                "libraries": {"description": "In pyproject.toml only.", "type": "object"},
                "workspace": {"description": "In pyproject.toml only.", "type": "object"},
            }
        ),
        "$defs": {
            "table": _settings_and({}),
            "settings": {"type": "object", "properties": keys},
        },
    }


def _settings_and(properties: dict[str, Any]) -> dict[str, Any]:
    return {"$ref": "#/$defs/settings", "properties": properties, "unevaluatedProperties": False}


def _property(setting: Setting) -> dict[str, Any]:
    kind = kind_of(setting)
    shape = {"enum": list(choices_of(setting))} if kind == "choice" else _TYPES[kind]
    if setting.form is Form.FOLDER_OR_SWITCH:
        shape = {"type": ["boolean", "string"]}
    return {"description": setting.about.help, **shape}
