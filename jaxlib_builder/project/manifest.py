"""The `[tool.jaxlib-builder.workspace]` table, which makes a folder a kernel workspace."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from jaxlib_builder.errors import Problem, did_you_mean
from jaxlib_builder.project.listing import is_pattern
from jaxlib_builder.settings.config_file import TOOL_NAMES
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB, ROCM_PLUGIN
from jaxlib_builder.settings.toml import read_toml

TABLE = "[tool.jaxlib-builder.workspace]"

_SCHEMA = 1
_KEYS = (
    *("schema", "project", "wheels", "packages", "include", "exclude"),
    *("oldest_jaxlib", "version", "sdist"),
)
_SELECTORS = (JAXLIB, CUDA_PLUGIN, ROCM_PLUGIN)
_LABEL = re.compile(r"//[^:\s]*:[^:\s]+")
_PACKAGE_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]*")


class Patterns(NamedTuple):
    """Files to ship or to leave out despite the defaults, written as in .gitignore."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Manifest(NamedTuple):
    """The workspace table. An invalid value is left at its default, and `problems` says why.

    `libraries` has the version range of each package in [tool.jaxlib-builder.libraries].
    """

    project: Path
    targets: Mapping[str, str]
    packages: tuple[str, ...] | None
    wheel: Patterns
    sdist: Patterns
    oldest_jaxlib: Version | None
    version_file: str | None
    version_regex: str | None
    libraries: Mapping[str, str]
    problems: tuple[Problem, ...]


class _Table:
    """A TOML table that returns values of the right type, and adds the others to `problems`."""

    def __init__(self, title: str, entries: dict[str, Any], problems: list[Problem]) -> None:
        self.title, self.problems = title, problems
        self.entries = {key.lower().replace("-", "_"): value for key, value in entries.items()}

    def report(self, what: str, advice: str) -> None:
        self.problems.append(Problem(f"{self.title} {what}.", advice))

    def allow_only(self, keys: Collection[str]) -> None:
        for key in sorted(self.entries.keys() - keys):
            advice = f"The keys are {', '.join(keys)}.{did_you_mean(key, keys)}"
            self.report(f"has the unknown key {key!r}", advice)

    def text(self, key: str, example: str) -> str | None:
        value = self.entries.get(key)
        if value is None or isinstance(value, str):
            return value
        self.report(f"has {key} = {value!r}", f'Write it in quotes, as in {key} = "{example}".')
        return None

    def paths(self, key: str) -> tuple[str, ...] | None:
        value = self.entries.get(key)
        values = [value] if isinstance(value, str) else value
        if isinstance(values, list) and all(isinstance(each, str) for each in values):
            return tuple(each.strip().replace("\\", "/").removeprefix("./") for each in values)
        if value is not None:
            self.report(f"has {key} = {value!r}", f'Write a list, as in {key} = ["src/name"].')
        return None

    def patterns(self) -> Patterns:
        include, exclude = self.paths("include") or (), self.paths("exclude") or ()
        advice = 'List each by itself, as in .gitignore: ["tests/", "*.log"]. For a comma, write ?.'
        for pattern in (*include, *exclude):
            if "," in pattern or not is_pattern(pattern):
                self.report(f"has the pattern {pattern!r}", advice)
        return Patterns(include, exclude)

    def subtable(self, key: str, keys: tuple[str, ...]) -> "_Table":
        entries = self.entries.get(key, {})
        if not isinstance(entries, dict):
            self.report(f"has {key} = {entries!r}", f"Write {key}.{keys[0]} = ... in its place.")
            entries = {}
        part = _Table(f"{key} of {self.title}", entries, self.problems)
        part.allow_only(keys)
        return part


def read_manifest(pyproject: Path) -> Manifest | None:
    """Reads the workspace table of a pyproject.toml. Returns None if it has none."""
    tools = read_toml(pyproject).get("tool")
    tables = (tools.get(name) for name in TOOL_NAMES) if isinstance(tools, dict) else ()
    ours = {key: value for each in tables if isinstance(each, dict) for key, value in each.items()}
    if not isinstance(ours.get("workspace"), dict):
        return None
    table = _Table(f"{TABLE} in {pyproject}", ours["workspace"], [])
    if (schema := table.entries.get("schema")) != _SCHEMA:
        found = "has no schema" if schema is None else f"has schema = {schema!r}"
        table.report(found, f"This version of jaxlib-builder reads schema = {_SCHEMA}.")
    table.allow_only(_KEYS)
    version = table.subtable("version", ("file", "regex"))
    return Manifest(
        project=pyproject.parent / (table.text("project", "pyproject.toml") or pyproject.name),
        targets=_targets(table),
        packages=table.paths("packages"),
        wheel=table.patterns(),
        sdist=table.subtable("sdist", ("include", "exclude")).patterns(),
        oldest_jaxlib=_oldest_jaxlib(table),
        version_file=version.text("file", "src/name/__init__.py"),
        version_regex=version.text("regex", "VERSION (.+)"),
        libraries=_libraries(ours.get("libraries", {}), pyproject, table.problems),
        problems=tuple(table.problems),
    )


def _targets(table: _Table) -> dict[str, str]:
    targets = table.entries.get("wheels")
    if not isinstance(targets, dict) or not targets:
        table.report("names no wheels", 'Add a line such as wheels.jaxlib = "//:cpu_wheel".')
        return {}
    for selector, label in targets.items():
        if selector not in _SELECTORS:
            table.report(f"names the wheel {selector!r}", f"Use one of {', '.join(_SELECTORS)}.")
        if not isinstance(label, str) or not _LABEL.fullmatch(label):
            table.report(f"gives {selector} the target {label!r}", "Write it as //package:name.")
    return targets


def _oldest_jaxlib(table: _Table) -> Version | None:
    text = table.text("oldest_jaxlib", "0.10.0")
    try:
        return None if text is None else Version(text.strip().removeprefix(">="))
    except InvalidVersion:
        table.report(f"has oldest_jaxlib = {text!r}", 'Write one version, such as "0.8.2".')
        return None


def _libraries(entries: object, pyproject: Path, problems: list[Problem]) -> dict[str, str]:
    title = f"[tool.jaxlib-builder.libraries] in {pyproject}"
    advice = 'Give each conda-forge package a line, such as eigen = ">=3.4,<4" or fftw = "*".'
    if not isinstance(entries, dict):
        problems.append(Problem(f"{title} is not a table.", advice))
        return {}
    ranges = {}
    for name, versions in entries.items():
        if name.lower() == "python":
            message = f"{title} names python, which no module may link."
            problems.append(Problem(message, "Its headers are @jaxlib_builder//libs:python."))
        elif isinstance(versions, str) and _PACKAGE_NAME.fullmatch(name.lower()):
            ranges[name.lower()] = _conda_range(versions) or "*"
        else:
            problems.append(Problem(f"{title} has {name!r} = {versions!r}.", advice))
    return dict(sorted(ranges.items()))


def _conda_range(versions: str) -> str:
    """Rewrites a range for conda, which allows a space only before a build: `3.3.10 nompi_*`."""
    text = re.sub(r"(?<=[<>=~,|]) | (?=[,|])", "", " ".join(versions.split()))
    return re.sub(r" (?=[<>=~!])", ",", text)
