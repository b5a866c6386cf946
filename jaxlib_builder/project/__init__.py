"""A kernel project as its files describe it: its metadata, its version and its packages."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlib_builder.errors import Problem, ProblemsError, RefusedError
from jaxlib_builder.project.listing import unignored_files
from jaxlib_builder.project.manifest import TABLE, Manifest
from jaxlib_builder.project.packages import Packages, find_packages
from jaxlib_builder.project.version import VersionFile, dynamic_version, version_files
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.toml import read_toml
from jaxlib_builder.store.locks import Lock, find_lock, locked_versions
from jaxlib_builder.wheels.jaxlib_bound import (
    lowest_allowed,
    requirement_excluding,
    with_oldest_jaxlib,
)
from jaxlib_builder.wheels.project import EXTRAS, Project, dynamic_fields

T = TypeVar("T")

# Stands in for a version that cannot be found, so that the other fields are still checked.
_ANY_VERSION = Version("0")


@dataclass(frozen=True)
class KernelProject:
    """A kernel project. `files` are the workspace's files that git does not ignore.

    `metadata` is what the wheels get, with the version and the bound on jaxlib filled in.
    """

    root: Path
    files: frozenset[str]
    manifest: Manifest
    metadata: Project
    has_dynamic_extras: bool
    oldest_jaxlib: Version
    version_files: tuple[VersionFile, ...]

    @cached_property
    def packages(self) -> Packages:
        return find_packages(self.root, self.manifest, self.metadata.package, self.files)

    @property
    def offers_plugins(self) -> bool:
        """Whether the BUILD rule of its main wheel names plugins, each of which adds an extra."""
        if not (target := self.manifest.targets.get(JAXLIB)):
            return False
        folder = self.root / target.removeprefix("//").partition(":")[0]
        files = filter(Path.is_file, (folder / "BUILD.bazel", folder / "BUILD"))
        return any(re.search(rb"(?m)^[^#\n]*\bplugins\s*=", file.read_bytes()) for file in files)

    @property
    def generated_files(self) -> dict[str, VersionFile]:
        """The version files that are in a package, by their places in the wheel."""
        places = ((self.packages.place_of(file.source), file) for file in self.version_files)
        return {place: file for place, file in places if place}


def read_project(root: Path, manifest: Manifest) -> KernelProject:
    """Reads a project, or raises one error with every problem in its tables and packages."""
    problems, files = list(manifest.problems), frozenset(unignored_files(root))

    def attempt(read: Callable[[], T]) -> T | None:
        try:
            return read()
        except RefusedError as error:
            problems.extend(error.problems)
            return None

    path = manifest.project
    document = attempt(lambda: read_toml(path)) or {}
    table = document.get("project")
    dynamic, version = dynamic_fields(table), _ANY_VERSION
    if "version" in dynamic:
        version = attempt(lambda: dynamic_version(root, manifest, document)) or version
    generated = attempt(lambda: version_files(root, path, document)) or ()
    metadata = attempt(lambda: Project.of(path, table, version)) if path.is_file() else None
    oldest = metadata and attempt(lambda: _oldest_jaxlib(metadata, manifest))
    if problems or not (metadata and oldest):
        raise ProblemsError([*problems, *_package_problems(root, files, manifest, table)])
    usual = (n for n in metadata.usual_licenses if os.path.relpath(path.parent / n, root) in files)
    settled = with_oldest_jaxlib(replace(metadata, usual_licenses=tuple(usual)), oldest)
    return KernelProject(root, files, manifest, settled, EXTRAS in dynamic, oldest, generated)


def _package_problems(
    root: Path, files: frozenset[str], manifest: Manifest, table: object
) -> tuple[Problem, ...]:
    name = table.get("name") if isinstance(table, dict) else None
    if not isinstance(name, str):
        return ()
    package = canonicalize_name(name).replace("-", "_")
    found = find_packages(root, manifest, package, files)
    return tuple(problem for problem in found.problems if not problem.is_warning)


def _oldest_jaxlib(project: Project, manifest: Manifest) -> Version:
    """Returns the oldest jaxlib that a project allows, which decides its FFI headers."""
    oldest, locked = manifest.oldest_jaxlib or lowest_allowed(project), locked_versions("xla-ffi")
    if oldest is None:
        raise RefusedError(
            f"{project.path} declares no oldest jaxlib, which decides the FFI headers.",
            f'Require "jax>=0.6.2" or the like there, or set oldest_jaxlib in {TABLE}.',
        )
    if oldest < Version(locked[0]):
        raise RefusedError(
            f"{project.path} allows jaxlib {oldest}, which is too old for the FFI headers.",
            f"Require jaxlib>={locked[0]} or later there, or set oldest_jaxlib in {TABLE}.",
        )
    if oldest.major > Version(locked[-1]).major + 1:
        message = f"{project.path} asks for jaxlib {oldest}, and the newest known is {locked[-1]}."
        raise RefusedError(message, "Write the whole version, as in 0.8.2.")
    if requirement := requirement_excluding(project, oldest):
        message = f"{project.path} requires {requirement}, and its oldest jaxlib is {oldest}."
        raise RefusedError(message, "Change one of them: no JAX meets both.")
    return oldest


def ffi_headers_for(oldest: Version) -> Lock:
    """Returns the lock of the newest FFI headers that every jaxlib from `oldest` on supports."""
    loadable = [version for version in locked_versions("xla-ffi") if Version(version) <= oldest]
    return find_lock("xla-ffi", loadable[-1])
