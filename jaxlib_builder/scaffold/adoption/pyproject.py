"""Gives a project's pyproject.toml the tables that it lacks, and changes nothing that is there."""

import json
import platform
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.project.builder_url import requirement_on_builder
from jaxlib_builder.project.manifest import TABLE
from jaxlib_builder.scaffold.adoption.build_file import BuildFile
from jaxlib_builder.scaffold.adoption.layout import Layout, value_at
from jaxlib_builder.scaffold.adoption.metadata import draft_metadata, translate_version
from jaxlib_builder.scaffold.files import edited, text_of, with_paragraph
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB
from jaxlib_builder.settings.toml import read_toml
from jaxlib_builder.store.locks import locked_versions
from jaxlib_builder.targets.python import Python
from jaxlib_builder.wheels.jaxlib_bound import lowest_allowed
from jaxlib_builder.wheels.project import Project, dynamic_fields

_BACKEND = "jaxlib_builder.backend"
_WORKSPACE = TABLE.strip("[]")
# scikit-build-core's name for each of our lists of patterns.
_PATTERNS = {
    "exclude": "wheel.exclude",
    "sdist.include": "sdist.include",
    "sdist.exclude": "sdist.exclude",
}
# Later releases of jaxlib leave out Python 3.11.
_NEWEST_FOR_EVERY_PYTHON = "0.10.2"


class Pyproject:
    """A pyproject.toml being extended. `document` is as found, and `text` has the additions."""

    def __init__(self, folder: Path, name: str | None, left_to_do: list[Problem]) -> None:
        self._path, self._left_to_do = folder / "pyproject.toml", left_to_do
        self.text = text_of(folder, self._path.name) or ""
        self.document = read_toml(self._path) if self.text else {}
        self.targets = value_at(self.document, f"{_WORKSPACE}.wheels", dict) or {}
        declared = value_at(self.document, "project", dict)
        self._project = declared or draft_metadata(folder, name, left_to_do)
        self.name = str(self._project.get("name") or folder.resolve().name)
        if name is not None and canonicalize_name(name) != canonicalize_name(self.name):
            raise RefusedError(
                f"{self._path} names the project {self.name}, and --name says {name}.",
                "Leave out --name, or change the name in that file.",
            )

    def add_tables(self, layout: Layout, build: BuildFile) -> None:
        if not self.document.get("project"):
            self._add("project", self._project)
            self._note(
                f"pyproject.toml had no [project] table. The draft has {', '.join(self._project)}.",
                "Check it, and add the licence, the authors and whatever else your wheels declare.",
            )
        self._check_project_table()
        entries: dict[str, object] = {"schema": 1}
        if not layout.has_default_package:
            entries["packages"] = list(layout.packages)
        for ours, theirs in _PATTERNS.items():
            if patterns := value_at(self.document, f"tool.scikit-build.{theirs}", list):
                entries[ours] = patterns
        entries |= self._oldest_jaxlib(build) | self._version(layout)
        entries[f"wheels.{JAXLIB}"] = "//:wheel_cpu"
        if build.has_device_code:
            entries[f"wheels.{CUDA_PLUGIN}"] = "//:wheel_cuda"
        self._add(_WORKSPACE, entries)
        if build.libraries:
            self._add("tool.jaxlib-builder.libraries", build.libraries)

    def add_backend(self, builder_url: str | None) -> None:
        """Adds [build-system], or a note if the project has a backend (setup.py counts as one)."""
        entries = {"requires": [requirement_on_builder(builder_url)], "build-backend": _BACKEND}
        if "build-system" not in self.document and not self._path.with_name("setup.py").exists():
            self._add("build-system", entries)
        elif value_at(self.document, "build-system.build-backend", str) != _BACKEND:
            lines = "".join(f"\n{key} = {json.dumps(value)}" for key, value in entries.items())
            self._note(
                "`pip install .` and the sdist still use the project's own build backend.",
                f"Once `jaxlib-builder build` works, let [build-system] hold only this:{lines}",
            )

    def _add(self, title: str, entries: dict[str, Any]) -> None:
        self.text = edited(self.text, lambda text: _with_entries(text, title, entries))

    def _note(self, message: str, advice: str) -> None:
        self._left_to_do.append(Problem(message, advice))

    def _version(self, layout: Layout) -> dict[str, object]:
        if "version" not in dynamic_fields(self._project):
            return {}
        found = translate_version(self.document, layout)
        if found is None:
            self._note(
                "The version is dynamic, and init cannot tell where it comes from.",
                f"Add version.file and version.regex to {TABLE}, or a [tool.setuptools_scm] table.",
            )
        elif found.file:
            entries = {"version.file": found.file, "version.regex": found.regex}
            return {key: value for key, value in entries.items() if value}
        else:
            self._add("tool.setuptools_scm", found.scm)
        return {}

    def _check_project_table(self) -> None:
        """Notes each fault for which a build would refuse the [project] table."""
        try:
            project = Project.of(self._path, self._project, Version("0"))
        except RefusedError as error:
            self._left_to_do += error.problems
            return
        allowed, running = project.metadata.requires_python, platform.python_version()
        if allowed and not Python.running().meets(allowed):
            self._note(
                f"The project requires Python {allowed}, and jaxlib-builder runs under {running}.",
                "Pass --python_version to each command, or set it in [tool.jaxlib-builder].",
            )

    def _oldest_jaxlib(self, build: BuildFile) -> dict[str, object]:
        bound, locked = self._declared_bound(), locked_versions("xla-ffi")
        if value_at(self.document, f"{_WORKSPACE}.oldest_jaxlib", str):
            return {}
        if bound and bound >= Version(locked[0]):
            return {}
        requires = " ".join(map(str, value_at(self.document, "build-system.requires", list) or ()))
        pinned = re.findall(r"\bjax(?:lib)?\s*==\s*([\d.]*\d)", requires)
        # With no pin, the project's own build gets recent headers, so the code may need those.
        usual = _NEWEST_FOR_EVERY_PYTHON if build.uses_ffi and not bound else locked[0]
        oldest = next((version for version in pinned if version in locked), usual)
        fault = f"allows jaxlib {bound}, which is too old" if bound else "declares no oldest jaxlib"
        self._note(
            f"The project {fault}. The draft makes its wheels require {oldest} or later.",
            f"Set oldest_jaxlib in {TABLE} to the oldest that your code works with.",
        )
        return {"oldest_jaxlib": oldest}

    def _declared_bound(self) -> Version | None:
        """Returns the oldest jaxlib allowed. Other fields are skipped, as they may be faulty."""
        requirements = {k: v for k, v in self._project.items() if k.endswith("dependencies")}
        try:
            table = {"name": "any", "version": "0", **requirements}
            return lowest_allowed(Project.of(self._path, table))
        except RefusedError:
            return None


def _with_entries(text: str, title: str, entries: Mapping[str, object]) -> str:
    """Adds to the table `title` those of `entries` that it lacks. A new table goes at the end."""
    import tomlkit

    present = value_at(tomllib.loads(text), title, dict)
    taken = {key.replace("-", "_") for key in present or ()}
    missing = {k: v for k, v in entries.items() if k.split(".")[0].replace("-", "_") not in taken}
    lines = "".join(
        f"{key} = {tomlkit.item(value).as_string()}\n" for key, value in missing.items()
    )
    try:
        if present is None:
            text = with_paragraph(text, f"[{title}]\n{lines}")
        elif missing:
            table: Any = (document := tomlkit.parse(text))
            for key in title.split("."):
                table = table[key]
            table.update(tomllib.loads(lines))
            text = document.as_string()
        tomllib.loads(text)
    except ValueError as error:
        raise RefusedError(
            f"Cannot add to [{title}] in pyproject.toml: {error}.",
            "Write the tables above it with [headers], not with braces, and run init again.",
        ) from error
    return text
