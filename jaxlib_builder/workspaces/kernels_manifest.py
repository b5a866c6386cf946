"""The `[tool.jaxlib-builder.workspace]` table, which makes a folder a kernel workspace."""

import re
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB
from jaxlib_builder.wheels.project import read_toml

_SCHEMA = 1
_KEYS = ("schema", "project", "wheels")
_SELECTORS = (JAXLIB, CUDA_PLUGIN)
_LABEL = re.compile(r"//[^:\s]*:[^:\s]+")


@dataclass(frozen=True)
class Manifest:
    project: Path
    targets: dict[str, str]


def read_manifest(pyproject: Path) -> Manifest | None:
    """None if the file has no such table."""

    def refuse(problem: str, advice: str) -> RefusedError:
        return RefusedError(f"[tool.jaxlib-builder.workspace] in {pyproject} {problem}.", advice)

    table = read_toml(pyproject)
    for key in ("tool", "jaxlib-builder", "workspace"):
        if not isinstance(table.get(key), dict):
            return None
        table = table[key]

    if table.get("schema") != _SCHEMA:
        raise refuse(
            f"has schema = {table['schema']!r}" if "schema" in table else "has no schema",
            f"This version of jaxlib-builder reads schema = {_SCHEMA}.",
        )
    if unknown := [key for key in table if key not in _KEYS]:
        raise refuse(f"has the unknown key {unknown[0]!r}", f"The keys are {', '.join(_KEYS)}.")
    project, targets = table.get("project", pyproject.name), table.get("wheels")
    if not isinstance(project, str):
        raise refuse("has a project that is no path", "Name the kernels' pyproject.toml.")
    if not isinstance(targets, dict) or not targets:
        raise refuse("names no wheels", 'Add a line such as wheels.jaxlib = "//:cpu_wheel".')
    for selector, label in targets.items():
        if selector not in _SELECTORS:
            raise refuse(f"names the wheel {selector!r}", f"Use {' or '.join(_SELECTORS)}.")
        if not isinstance(label, str) or not _LABEL.fullmatch(label):
            raise refuse(f"gives {selector} the target {label!r}", "Write it as //package:name.")
    return Manifest(pyproject.parent / project, targets)
