"""A kernel project's `[project]` table, and the wheel metadata that follows from it."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pyproject_metadata import ConfigurationError, License, RFC822Message, StandardMetadata

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.settings.toml import read_toml
from jaxlib_builder.wheels.headers import spdx_expression
from jaxlib_builder.wheels.writer import Content

_WITH_CUDA = "with-cuda"
_PARTS_OF_JAX = re.compile(r"jax|jaxlib|jax_plugins|jax_(cuda|rocm|oneapi)\d*_(plugin|pjrt)")


def is_part_of_jax(package: str) -> bool:
    """Whether installing a project with this import name would break JAX."""
    return bool(_PARTS_OF_JAX.fullmatch(package))


@dataclasses.dataclass(frozen=True)
class Project:
    path: Path
    metadata: StandardMetadata

    @classmethod
    def read(cls, path: Path) -> "Project":
        try:
            metadata = StandardMetadata.from_pyproject(
                read_toml(path), path.parent, metadata_version="2.4", allow_extra_keys=False
            )
        except ConfigurationError as error:
            raise RefusedError(f"{path}: {error}", "Correct its [project] table.") from error
        if metadata.dynamic:
            raise RefusedError(
                f"{path} leaves {', '.join(metadata.dynamic)} dynamic, and nothing fills that in.",
                "Write the value in its [project] table.",
            )
        if isinstance(metadata.license, str):
            metadata.license = spdx_expression(metadata.license) or metadata.license
        project = cls(path, metadata)
        extras = metadata.optional_dependencies
        if len(set(map(canonicalize_name, extras))) < len(extras):
            raise RefusedError(
                f"{path} has extras that differ only in case or in -, _ and dots.",
                "Merge them in [project.optional-dependencies]; installers take them for one.",
            )
        if is_part_of_jax(project.package):
            raise RefusedError(
                f"{path} names the project {metadata.name}; installing it would break JAX.",
                "Choose another name.",
            )
        return project

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def package(self) -> str:
        """The name that the project is imported by."""
        return canonicalize_name(self.name).replace("-", "_")

    @property
    def version(self) -> Version:
        assert self.metadata.version is not None
        return self.metadata.version

    @property
    def licenses(self) -> dict[str, Path]:
        """Its licence files, by their names in its own folder."""
        names = list(self.metadata.license_files or ())
        if isinstance(table := self.metadata.license, License) and table.file:
            names.append(Path(os.path.relpath(table.file, self.path.parent)))
        return {
            name.as_posix(): self.path.parent / name for name in names if ".." not in name.parts
        }

    def oldest_jaxlib(self) -> Version:
        floors = [
            Version(bound.version.removesuffix(".*"))
            for requirement in self.metadata.dependencies
            if canonicalize_name(requirement.name) == "jaxlib"
            for bound in requirement.specifier
            if bound.operator in (">=", "==", "~=")
        ]
        if not floors:
            raise RefusedError(
                f"{self.path} declares no oldest jaxlib, which decides the FFI headers.",
                'Add a dependency such as "jaxlib>=0.6.2" to its [project] table.',
            )
        return min(floors)

    def stamped(self, stamp: Stamp) -> "Project":
        text = f"{self.version}{stamp.suffix}"
        try:
            version = Version(text)
        except InvalidVersion:
            raise RefusedError(
                f"The stamp makes the version {text!r}, which is not a valid one.",
                "Write the date as 2025-01-31 and the suffix as rc1, .post1 or +local.",
            ) from None
        return self.with_version(version)

    def with_version(self, version: Version) -> "Project":
        return Project(self.path, dataclasses.replace(self.metadata, version=version))

    def offering(self, plugins: Sequence[str]) -> "Project":
        """With an extra for each plugin, which also installs what a CUDA plugin loads."""
        extras = {}
        for plugin in plugins:
            libraries = f"[{_WITH_CUDA}]" if plugin.startswith("cuda") else ""
            extras[plugin] = [Requirement(f"{self.name}-{plugin}{libraries}=={self.version}")]
        extras |= {canonicalize_name(k): v for k, v in self.metadata.optional_dependencies.items()}
        return Project(self.path, dataclasses.replace(self.metadata, optional_dependencies=extras))

    def as_plugin(self, plugin: str, libraries: Sequence[str] = ()) -> "Project":
        """The companion project, which this one's loader finds by entry point.

        `libraries` are the pip packages of what a CUDA plugin loads at run time.
        """
        extras = {_WITH_CUDA: list(map(Requirement, libraries))}
        metadata = dataclasses.replace(
            self.metadata,
            name=f"{self.name}-{plugin}",
            description=f"The {plugin} plugin of {self.name}.",
            dependencies=[Requirement(f"{self.name}=={self.version}")],
            optional_dependencies=extras if plugin.startswith("cuda") else {},
            entrypoints={f"{self.package}.plugins": {plugin: f"{self.package}_{plugin}"}},
            scripts={},
            gui_scripts={},
        )
        return Project(self.path, metadata)

    def core_metadata(self, license_files: Iterable[str]) -> RFC822Message:
        message = self.metadata.as_rfc822()
        del message["License-File"]
        for name in license_files:
            message["License-File"] = name
        return message

    def dist_info(self, other_licenses: Mapping[str, Path]) -> dict[str, Content]:
        """METADATA, entry points and licences, by their paths inside `.dist-info`."""
        licenses = dict(sorted({**self.licenses, **other_licenses}.items()))
        files: dict[str, Content] = {f"licenses/{name}": path for name, path in licenses.items()}
        files["METADATA"] = bytes(self.core_metadata(licenses))
        if entry_points := self._entry_points():
            files["entry_points.txt"] = entry_points.encode()
        return files

    def _entry_points(self) -> str:
        groups = {
            "console_scripts": self.metadata.scripts,
            "gui_scripts": self.metadata.gui_scripts,
        }
        for group, entries in self.metadata.entrypoints.items():
            groups[group] = groups.get(group, {}) | entries
        return "\n".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in groups.items()
            if entries
        )
