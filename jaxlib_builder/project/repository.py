"""Writes the folder that Bazel sees as `@kernel_project`. toolchains/project/ reads it.

project.json   what each link stands for, and what was seen in each folder
files/         the packages' files, as numbered links, since Bazel does not take every name
folders/       numbered links to the packages' folders
metadata/      links to pyproject.toml and to the files that its [project] table names
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlib_builder.project import KernelProject
from jaxlib_builder.project.listing import ignored_paths, matcher
from jaxlib_builder.project.mentions import BUILD_FILES, spelled_out
from jaxlib_builder.project.packages import COMPILED_SOURCES
from jaxlib_builder.project.version import VersionFile
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.wheels.sources import source_digest

_LISTING = "project.json"
# These come and go with builds, and listing them would make Bazel analyse the wheels again.
_OUTPUT = re.compile(r"^(\.[^/]*|bazel-[^/]*|dist|compile_commands\.json)$|__pycache__$")
_MODULE = re.compile(r"\s*([\w.]+)\s*(?:$|[:\[])", re.ASCII)


class ProjectRepository(NamedTuple):
    """The folder behind `@kernel_project`. `version` is the wheels' version, with its stamp."""

    folder: Path
    project: KernelProject
    version: Version

    def ensure(self) -> None:
        """Rewrites the folder if it is out of date. The caller must hold the workspace's lock."""
        files = self._files()
        text = json.dumps(self._listing(files), ensure_ascii=False, default=str)
        content, listing = text.encode(errors="surrogateescape"), self.folder / _LISTING
        if listing.is_file() and listing.read_bytes() == content:
            return
        listing.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "files").mkdir(parents=True)
        for number, source in enumerate(files.values()):
            if isinstance(source, VersionFile):
                (self.folder / f"files/{number}").write_bytes(source.content(self.version))
            else:
                (self.folder / f"files/{number}").symlink_to(source)
        (self.folder / "folders").mkdir()
        for number, path in enumerate(self.project.packages.folders):
            (self.folder / f"folders/{number}").symlink_to(self.project.root / path)
        for file, link in self._metadata_links().items():
            (self.folder / link).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / link).symlink_to(file)
        listing.write_bytes(content)

    def _files(self) -> dict[str, Path | VersionFile]:
        packages = self.project.packages
        sources = {place: self.project.root / source for place, source in packages.files.items()}
        return {**sources, **self.project.generated_files}

    def _listing(self, files: dict[str, Path | VersionFile]) -> dict[str, Any]:
        project = self.project
        programs = (p for p, f in files.items() if isinstance(f, Path) and f.stat().st_mode & 0o100)
        for_bazel = {
            "attributes": {
                "build_files": _build_file_digests(project),
                "entry_modules": _entry_modules(project.metadata),
                "excluded": project.packages.excluded,
                "executables": [quote(place) for place in programs],
                "oldest_jaxlib": project.oldest_jaxlib,
                "package": project.metadata.package,
                "packages": project.packages.roots,
                "pyproject": os.path.relpath(project.metadata.path, project.root),
                "pyproject_file": self._metadata_links()[project.metadata.path],
                "version": project.metadata.version,
            },
            "files": {f"files/{number}": quote(place) for number, place in enumerate(files)},
            "folders": {
                f"folders/{number}": {"path": path, "names": names}
                for number, (path, names) in enumerate(project.packages.folders.items())
            },
            **_ignored(project),
            "unshipped_suffixes": [*COMPILED_SOURCES, "__pycache__"],
        }
        made_from = [self.version, *files.values(), *project.metadata.files]
        return {"for_bazel": for_bazel, "made_from": made_from}

    def _metadata_links(self) -> dict[Path, str]:
        """Maps each metadata file to its link. The links keep the relative paths between them."""
        paths = (self.project.metadata.path, *self.project.metadata.files)
        top = os.path.commonpath([os.path.normpath(path.parent) for path in paths])
        return {path: f"metadata/{os.path.relpath(path, top)}" for path in paths}


def _build_file_digests(project: KernelProject) -> dict[str, str]:
    """Returns the digest of each BUILD file, which no rule can take as an input by itself."""
    paths = (project.root / name for name in sorted(project.files) if name.endswith(BUILD_FILES))
    return {
        path.relative_to(project.root).as_posix(): source_digest(path.read_bytes())
        for path in paths
        if path.name in BUILD_FILES and path.is_file()
    }


def _ignored(project: KernelProject) -> dict[str, list[str]]:
    """Lists what a glob in a wheel's `srcs` must not ship, and the exceptions that are named."""
    root = project.root
    ignored = [name for name in ignored_paths(root, project.files) if not _OUTPUT.search(name)]
    ignored += _ignored_behind_links(project)
    if not ignored:
        return {"ignored": [], "named": []}
    below = tuple(f"{name}/" for name in ignored)
    candidates = spelled_out(root, project.files)
    hidden = (name for name in candidates if f"{name}/".startswith(below))
    named = {name for name in hidden if os.path.isfile(root / name)}  # noqa: PTH113 (Long names.)
    named.update(filter(matcher(project.manifest.wheel.include), ignored))
    return {"ignored": ignored, "named": sorted(named)}


def _ignored_behind_links(project: KernelProject) -> Iterator[str]:
    """Yields the ignored files in linked folders, by the names under which a glob finds them."""
    root, folders = project.root, project.packages.folders
    for folder, names in folders.items():
        if (real := os.path.relpath((root / folder).resolve(), root)) != folder:
            unknown = (name for name in names if f"{real}/{name}" not in project.files)
            yield from (path for name in unknown if (path := f"{folder}/{name}") not in folders)


def _entry_modules(project: Project) -> dict[str, str]:
    """Maps each of the project's modules that an entry point names to that entry point."""
    metadata = project.metadata
    requirements = chain(metadata.dependencies, *metadata.optional_dependencies.values())
    others = {canonicalize_name(requirement.name) for requirement in requirements}
    others.discard(canonicalize_name(project.name))  # One extra may include another.
    return {
        found[1]: f"{name} in [{group}]"
        for group, entries in project.entry_points.items()
        for name, target in entries.items()
        if (found := _MODULE.match(target))
        and canonicalize_name(found[1].partition(".")[0]) not in others
    }
