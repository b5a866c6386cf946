"""What an sdist's pyproject.toml files must say that the workspace's own may not."""

import os
import re
from pathlib import Path
from typing import Any

import tomlkit
from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project import KernelProject
from jaxlib_builder.project.builder_url import installed_from, requirement_on_builder
from jaxlib_builder.wheels.project import EXTRAS

_TOP = "pyproject.toml"
_BACKEND = "jaxlib_builder.backend"
_FROM_AN_INDEX = re.compile(r"\s*jaxlib[-_.]+builder\s*(\[.*\])?\s*($|[<>=!~(;])", re.IGNORECASE)


def rewritten_pyprojects(project: KernelProject, version: Version) -> dict[str, bytes]:
    """By their names in the sdist. A file that needs no change keeps its text."""
    name = os.path.relpath(project.metadata.path, project.root)
    if name.startswith("../"):
        raise RefusedError(
            f"{project.metadata.path} is outside the workspace, so an sdist cannot hold it.",
            f"Move it into {project.root}.",
        )
    documents = {each: _read(project.root / each) for each in (_TOP, name)}
    top = documents[_TOP]
    _settle(documents[name]["project"], version, project.offers_plugins)
    if top.get("build-system", {}).get("build-backend") != _BACKEND:
        top["build-system"] = _build_system(project.root, top)
    requires = top["build-system"].get("requires", [])
    for number, requirement in enumerate(requires):
        if _FROM_AN_INDEX.match(str(requirement)):  # Anyone could upload a package of that name.
            requires[number] = requirement_on_builder(installed_from())
    if name != _TOP:
        # It describes another project, which installers would take this one for.
        top.pop("project", None)
    return {each: document.as_string().encode() for each, document in documents.items()}


def _settle(table: Any, version: Version, offers_plugins: bool) -> None:
    """Installers believe what is not dynamic in [project], and do not ask the backend."""
    if "version" not in table or Version(table["version"]) != version:
        table["version"] = str(version)
    if "version" in table.get("dynamic", ()):
        table["dynamic"].remove("version")
    if offers_plugins and EXTRAS not in table.get("dynamic", ()):
        table["dynamic"] = [*table.get("dynamic", ()), EXTRAS]


def _read(path: Path) -> tomlkit.TOMLDocument:
    return tomlkit.parse(path.read_bytes().decode("utf-8-sig"))


def _build_system(root: Path, top: tomlkit.TOMLDocument) -> dict[str, object]:
    if (root / "jaxlib_builder" / "backend").is_dir():  # A clone of this tool builds itself.
        requires = top["project"]["dependencies"].unwrap()
        return {"requires": requires, "build-backend": _BACKEND, "backend-path": ["."]}
    return {"requires": [requirement_on_builder(installed_from())], "build-backend": _BACKEND}
