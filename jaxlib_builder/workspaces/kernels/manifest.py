"""The `[tool.jaxlib-builder.workspace]` table, which makes a folder a kernel workspace."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB, ROCM_PLUGIN
from jaxlib_builder.settings.toml import read_toml

_SCHEMA = 1
_KEYS = ("schema", "project", "wheels")
_SELECTORS = (JAXLIB, CUDA_PLUGIN, ROCM_PLUGIN)
_LABEL = re.compile(r"//[^:\s]*:[^:\s]+")


@dataclass(frozen=True)
class Manifest:
    project: Path
    targets: dict[str, str]


def read_manifest(pyproject: Path) -> Manifest | None:
    """None if the file has no such table."""
    table = read_toml(pyproject)
    for key in ("tool", "jaxlib-builder", "workspace"):
        if not isinstance(table.get(key), dict):
            return None
        table = table[key]
    table.setdefault("project", pyproject.name)
    for fault, advice in _faults(table):
        raise RefusedError(f"[tool.jaxlib-builder.workspace] in {pyproject} {fault}.", advice)
    return Manifest(pyproject.parent / table["project"], table["wheels"])


def _faults(table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """What is wrong with the table, and what to do about it."""
    if table.get("schema") != _SCHEMA:
        found = f"has schema = {table['schema']!r}" if "schema" in table else "has no schema"
        yield found, f"This version of jaxlib-builder reads schema = {_SCHEMA}."
    for key in sorted(table.keys() - _KEYS):
        yield f"has the unknown key {key!r}", f"The keys are {', '.join(_KEYS)}."
    if not isinstance(table["project"], str):
        yield "has a project that is no path", "Name the kernels' pyproject.toml."
    targets = table.get("wheels")
    if not isinstance(targets, dict) or not targets:
        yield "names no wheels", 'Add a line such as wheels.jaxlib = "//:cpu_wheel".'
        return
    for selector, label in targets.items():
        if selector not in _SELECTORS:
            yield f"names the wheel {selector!r}", f"Use one of {', '.join(_SELECTORS)}."
        if not isinstance(label, str) or not _LABEL.fullmatch(label):
            yield f"gives {selector} the target {label!r}", "Write it as //package:name."
