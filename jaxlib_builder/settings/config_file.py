"""jaxlib-builder.toml, and the same keys under [tool.jaxlib-builder] in pyproject.toml."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.layers import KNOWN, Layer, name_of, read_layer, unknown
from jaxlib_builder.settings.toml import read_toml
from jaxlib_builder.settings.values import Decimal, Origin, kind_of
from jaxlib_builder.targets.accelerator import CUDA, VENDORS

CONFIG_FILE = "jaxlib-builder.toml"
SCHEMA = 1
# A release can hold several major versions of CUDA, and one of any other vendor's toolkit.
ACCELERATOR_NAME = re.compile(
    "|".join(["cpu", *(v.name + "[0-9]+" * (v == CUDA) for v in VENDORS)])
)

TOOL_NAMES = ("jaxlib-builder", "jaxlib_builder")
_OF_THE_PROJECT = ("libraries", "workspace")
_TABLES = ("profiles", "release", *_OF_THE_PROJECT)
_SEVERAL_OPTIONS = re.compile(r"[,\s]--\w")


class ConfigFile(NamedTuple):
    """The layers of one file. `release` is for that command, `accelerators` for parts of it."""

    base: Layer
    profiles: Mapping[str, Layer]
    release: Layer
    accelerators: Mapping[str, Layer]


class _Table(NamedTuple):
    path: Path
    keys: tuple[str, ...]
    entries: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.path} [{'.'.join(self.keys)}]" if self.keys else str(self.path)

    def take(self, key: str) -> "_Table":
        """Removes a table from this one. A missing table is an empty one."""
        entries = self.entries.pop(key, {})
        if not isinstance(entries, dict):
            header = ".".join((*self.keys, key))
            raise RefusedError(f"{key} in {self} is not a table.", f"Write it as [{header}].")
        return _Table(self.path, (*self.keys, key), entries)

    def layer(self) -> Layer:
        return read_layer(str(self), self._entries())

    def _entries(self) -> Iterator[tuple[str, object, Origin]]:
        for key, written in self.entries.items():
            origin = Origin(f"{key} in {self}", self.path.parent)
            setting = KNOWN.get(name_of(key))
            if setting is None and isinstance(written, dict):
                advice = f"The tables are [profiles.NAME] and [release], at the top of {self.path}."
                raise unknown(f"{origin.label} is an unknown table.", key, _TABLES, advice)
            is_repeated = setting and kind_of(setting) == "repeated"
            if is_repeated and isinstance(written, str) and _SEVERAL_OPTIONS.search(written):
                raise origin.refuse(
                    "could be one option or several, since an option may hold commas and spaces",
                    'Write it as a list: ["--first", "--second"].',
                )
            yield key, written, origin


def read_config_files(workspace: Path) -> list[ConfigFile]:
    """Reads the settings files that the workspace has, the one that wins first."""
    return [_read(table) for table in _top_tables(workspace)]


def _top_tables(workspace: Path) -> Iterator[_Table]:
    for path in (workspace / CONFIG_FILE, workspace / "pyproject.toml"):
        if path.exists():
            document = _Table(path, (), read_toml(path, parse_float=Decimal))
            # The table of a pyproject.toml keeps its meaning when pasted into the other file.
            tools = document.take("tool")
            if path.name == CONFIG_FILE:
                yield document
            yield from (tools.take(name) for name in TOOL_NAMES if name in tools.entries)
            if path.name == CONFIG_FILE:
                tools.layer()  # Refuses whatever else is under [tool].


def _read(table: _Table) -> ConfigFile:
    if (schema := table.entries.pop("schema", SCHEMA)) not in (SCHEMA, str(SCHEMA)):
        raise RefusedError(
            f"{table} has schema = {getattr(schema, 'text', schema)}.",
            f"This version of jaxlib-builder reads schema = {SCHEMA}.",
        )
    for name in _OF_THE_PROJECT:
        if table.take(name).entries and table.path.name == CONFIG_FILE:
            raise RefusedError(
                f"{table} has a {name} table.",
                f"Move it to [tool.jaxlib-builder.{name}] in pyproject.toml.",
            )
    if isinstance(table.entries.get("profile"), str):
        raise RefusedError(
            f"{table} chooses a profile, which a file cannot do.",
            "Define it as [profiles.NAME], and choose it with --profile or JAXLIB_BUILDER_PROFILE.",
        )
    groups = (table.take("profile"), table.take("profiles"))
    profiles = {name: group.take(name).layer() for group in groups for name in list(group.entries)}
    release = table.take("release")
    names = filter(ACCELERATOR_NAME.fullmatch, list(release.entries))
    accelerators = {name: release.take(name).layer() for name in names}
    return ConfigFile(table.layer(), profiles, release.layer(), accelerators)
