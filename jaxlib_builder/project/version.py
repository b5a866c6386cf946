"""Finds a version that `[project]` leaves dynamic: through setuptools-scm, or in a file."""

import os
import re
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project.manifest import TABLE, Manifest
from jaxlib_builder.system import process

_SCM = "[tool.setuptools_scm]"
_ASSIGNMENT = r"""^(?:__version__|VERSION|version)\s*(?::\s*str\s*)?=\s*["'](.+?)["']"""
_MAX_BYTES = 1 << 24


@dataclass(frozen=True)
class VersionFile:
    """A file that setuptools-scm is to write. It is never written into the workspace itself."""

    source: str
    template: str | None

    def content(self, version: Version) -> bytes:
        from setuptools_scm import dump_version

        with tempfile.TemporaryDirectory() as folder:
            name = Path(self.source).name
            try:
                dump_version(folder, str(version), name, self.template, scm_version=None)
            except (AttributeError, LookupError, ValueError) as error:
                raise RefusedError(
                    f"Cannot write {self.source} as {_SCM} asks: {error}.",
                    "Name a .py or .txt file, or give a template of {version} and {version_tuple}.",
                ) from error
            return Path(folder, name).read_bytes()


def dynamic_version(root: Path, manifest: Manifest, document: dict[str, Any]) -> Version:
    """Returns the version from a file or from git. `document` is the whole pyproject.toml."""
    if manifest.version_file:
        text, origin = _from_file(root / manifest.version_file, manifest), manifest.version_file
    elif _scm_table(document) is not None:
        text, origin = _from_scm(manifest.project), "setuptools-scm"
    else:
        raise RefusedError(
            f"{manifest.project} leaves version dynamic, and nothing fills that in.",
            f'Add a {_SCM} table for a version from git, or version.file = "FILE" to {TABLE}.',
        )
    try:
        return Version(text)
    except InvalidVersion:
        message = f"{origin} gives the version {text!r}, which is not a valid one."
        raise RefusedError(message, "Write it as in 1.2.0 or 1.2.0rc1.") from None


def version_files(root: Path, pyproject: Path, document: dict[str, Any]) -> tuple[VersionFile, ...]:
    table = _scm_table(document) or {}
    folders = {"write_to": str(table.get("root", ".")), "version_file": "."}
    files = []
    for key in (key for key in folders if table.get(key)):
        source = os.path.relpath(pyproject.parent / folders[key] / str(table[key]), root)
        if source.startswith("../"):
            raise RefusedError(
                f"{key} in {_SCM} names {table[key]}, which is outside the workspace.",
                "Name a file in one of the project's packages.",
            )
        files.append(VersionFile(source, table.get(f"{key}_template") or None))
    return tuple(files)


def _scm_table(document: dict[str, Any]) -> dict[str, Any] | None:
    tools = document.get("tool")
    table = tools.get("setuptools_scm") if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else None


def _from_scm(pyproject: Path) -> str:
    from setuptools_scm import Configuration, _get_version

    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            version = _get_version(Configuration.from_file(pyproject), False)
    except Exception as error:  # setuptools-scm's errors share no base class.
        raise RefusedError(
            f"setuptools-scm cannot work out the version of {pyproject}: {error}.",
            f"Check {_SCM} and git's tags.",
        ) from error
    pretend = "or set SETUPTOOLS_SCM_PRETEND_VERSION."
    if version is None:
        raise RefusedError(
            f"The version comes from git, and setuptools-scm finds none in {pyproject.parent}.",
            f"Build from a clone or an sdist, {pretend}",
        )
    # Without a tag, setuptools-scm makes up a version such as 0.1.dev1.
    is_shallow = any("is shallow" in str(each.message) for each in caught)
    if is_shallow and process.ask(["git", "describe", "--tags"], cwd=pyproject.parent) is None:
        raise RefusedError(
            f"The version comes from git, and the shallow clone {pyproject.parent} has no tag.",
            f"Run `git fetch --unshallow --tags` (in GitHub Actions: fetch-depth: 0), {pretend}",
        )
    return version


def _from_file(path: Path, manifest: Manifest) -> str:
    advice = f"Check version.file and version.regex in {TABLE}."
    try:
        pattern = re.compile(manifest.version_regex or _ASSIGNMENT, re.MULTILINE)
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            found = pattern.search(file.read(_MAX_BYTES))
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}.", advice) from error
    except re.error as error:
        raise RefusedError(f"version.regex is no regular expression: {error}.", advice) from error
    if not found:
        raise RefusedError(f"Nothing in {path} matches {pattern.pattern}.", advice)
    # Several groups are the version's parts, as in a header's MAJOR, MINOR and PATCH.
    return ".".join(filter(None, found.groups())) or found[0]
