"""A kernel project's `[project]` table, and the wheel metadata that follows from it."""

import dataclasses
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pyproject_metadata import License, Readme, RFC822Message, StandardMetadata
from pyproject_metadata.errors import ConfigurationError, ConfigurationWarning

from jaxlib_builder.errors import Problem, ProblemsError, RefusedError
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.targets.accelerator import CUDA, Accelerator
from jaxlib_builder.wheels.dist_info import spdx_expression

if TYPE_CHECKING:
    from jaxlib_builder.wheels.writer import Content

EXTRAS = "optional-dependencies"

_USUAL_LICENSE = re.compile(r"(LICEN[CS]E|COPYING|NOTICE|AUTHORS)[\w.-]*")
_WITH_CUDA = "with-cuda"
_PARTS_OF_JAX = re.compile(r"jax|jaxlib|jax_plugins|jax_(cuda|rocm|oneapi)\d*_(plugin|pjrt)")


def is_part_of_jax(package: str) -> bool:
    """Says whether installing a project with this import name would overwrite part of JAX."""
    return bool(_PARTS_OF_JAX.fullmatch(package))


@dataclasses.dataclass(frozen=True)
class Project:
    """A project's metadata. `usual_licenses` are the licence files that ship if it names none."""

    path: Path
    metadata: StandardMetadata
    usual_licenses: tuple[str, ...]

    @classmethod
    def of(cls, path: Path, table: object, version: Version | None = None) -> "Project":
        """Parses `table`, the [project] of the file `path`, and raises all of its faults at once.

        `version` fills in a dynamic version.
        """
        files = filter(Path.is_file, path.parent.glob("[ACLN]*"))
        usual = sorted(each.name for each in files if _USUAL_LICENSE.fullmatch(each.name))
        project = cls(path, _parse(path, table, version), tuple(usual))
        if problems := list(project._problems()):
            raise ProblemsError(problems)
        return project

    def _problems(self) -> Iterator[Problem]:
        if dynamic := self.metadata.dynamic:
            yield Problem(
                f"{self.path} leaves {', '.join(dynamic)} dynamic, and nothing fills that in.",
                "Write the value in its [project] table.",
            )
        extras = self.metadata.optional_dependencies
        if len(set(map(canonicalize_name, extras))) < len(extras):
            yield Problem(
                f"{self.path} has extras that differ only in case or in -, _ and dots.",
                "Merge them in [project.optional-dependencies]; installers take them for one.",
            )
        if is_part_of_jax(self.package):
            yield Problem(
                f"{self.path} names the project {self.name}; installing it would break JAX.",
                "Choose another name.",
            )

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
        folder, named = self.path.parent, self.metadata.license_files
        names = list(map(Path, self.usual_licenses if named is None else named))
        if isinstance(table := self.metadata.license, License) and table.file:
            names.append(Path(os.path.relpath(table.file, folder)))
        return {name.as_posix(): folder / name for name in names if ".." not in name.parts}

    @property
    def files(self) -> list[Path]:
        """The readme and licence files that its metadata is read from."""
        named = (self.metadata.readme, self.metadata.license)
        files = (each.file for each in named if isinstance(each, Readme | License) and each.file)
        return sorted({Path(os.path.normpath(path)) for path in (*files, *self.licenses.values())})

    def stamped(self, stamp: Stamp) -> "Project":
        own = str(self.version)
        if stamp.suffix.startswith(".dev"):  # It takes the place of the one from setuptools-scm.
            own = own.partition(".dev")[0]
        public, _, local = own.partition("+")
        more, plus, more_local = stamp.suffix.partition("+")
        text = public + more + (f"+{local}{'.' * bool(plus)}" if local else plus) + more_local
        try:
            version = Version(text)
        except InvalidVersion:
            raise RefusedError(
                f"The stamp makes the version {text!r}, which is not a valid one.",
                "Tag the commit first: only +local can follow a .dev version."
                if ".dev" in public
                else "Write the date as 2025-01-31 and the suffix as rc1, .post1 or +local.",
            ) from None
        return self.with_version(version)

    def with_version(self, version: Version) -> "Project":
        return self.changed(version=version)

    def changed(self, **fields: Any) -> "Project":
        """Returns a copy with other values for some fields of its metadata."""
        with _without_style_warnings():
            return dataclasses.replace(self, metadata=dataclasses.replace(self.metadata, **fields))

    def with_plugin_extras(self, plugins: Sequence[str]) -> "Project":
        """Returns a copy with an extra for each plugin, which installs it and its libraries."""
        declared = self.metadata.optional_dependencies
        extras: dict[str, list[Requirement]] = {canonicalize_name(k): declared[k] for k in declared}
        offered = {}
        for plugin in plugins:
            libraries = f"[{_WITH_CUDA}]" if _is_for_cuda(plugin) else ""
            ours = Requirement(f"{self.name}-{plugin}{libraries}=={self.version}")
            offered[plugin] = [ours, *extras.pop(plugin, ())]
        return self.changed(optional_dependencies=offered | extras)

    def as_plugin(
        self, plugin: str, libraries: Sequence[str] = (), *, has_runtime: bool = True
    ) -> "Project":
        """Returns the project of one of its GPU plugins, such as `my-kernels-cuda12`.

        `libraries` are the pip packages that a CUDA plugin loads. With `has_runtime`, the plugin
        gets the entry point by which this project's loader finds it.
        """
        entry_points = {f"{self.package}.plugins": {plugin: f"{self.package}_{plugin}"}}
        extras = {_WITH_CUDA: list(map(Requirement, libraries))}
        return self.changed(
            name=f"{self.name}-{plugin}",
            description=f"The {plugin} plugin of {self.name}.",
            dependencies=[Requirement(f"{self.name}=={self.version}")],
            optional_dependencies=extras if _is_for_cuda(plugin) else {},
            entrypoints=entry_points if has_runtime else {},
            scripts={},
            gui_scripts={},
            import_names=None,
            import_namespaces=None,
        )

    def core_metadata(self, license_files: Iterable[str]) -> RFC822Message:
        with _without_style_warnings():
            message = self.metadata.as_rfc822()
        del message["License-File"]
        for name in license_files:
            message["License-File"] = name
        return message

    def dist_info(self, other_licenses: Mapping[str, Path]) -> "dict[str, Content]":
        """Returns METADATA, entry points and licences, by their paths inside `.dist-info`."""
        licenses = dict(sorted({**self.licenses, **other_licenses}.items()))
        files: dict[str, Content] = {f"licenses/{name}": path for name, path in licenses.items()}
        files["METADATA"] = bytes(self.core_metadata(licenses))
        if entry_points := self._entry_points_text():
            files["entry_points.txt"] = entry_points.encode()
        return files

    @property
    def entry_points(self) -> dict[str, dict[str, str]]:
        """The targets of its entry points and scripts, by group and name."""
        groups = {
            "console_scripts": self.metadata.scripts,
            "gui_scripts": self.metadata.gui_scripts,
        }
        for group, entries in self.metadata.entrypoints.items():
            groups[group] = groups.get(group, {}) | entries
        return {group: entries for group, entries in groups.items() if entries}

    def _entry_points_text(self) -> str:
        return "\n".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in self.entry_points.items()
        )


def _is_for_cuda(plugin: str) -> bool:
    return (Accelerator.parse(plugin) or Accelerator()).vendor == CUDA


def _without_style_warnings() -> AbstractContextManager[object]:
    """Silences pyproject-metadata's warnings of deprecated forms, which installers still read."""
    return warnings.catch_warnings(action="ignore", category=ConfigurationWarning)


def dynamic_fields(table: object) -> list[object]:
    fields = table.get("dynamic") if isinstance(table, dict) else None
    return fields if isinstance(fields, list) else []


def _parse(path: Path, table: object, version: Version | None) -> StandardMetadata:
    names_imports = isinstance(table, dict) and table.keys() & {"import-names", "import-namespaces"}
    if isinstance(table, dict) and (dynamic := dynamic_fields(table)):
        filled = [EXTRAS]  # The wheel rule adds those of the plugins.
        if version and "version" in dynamic and "version" not in table:
            table, filled = {**table, "version": str(version)}, [*filled, "version"]
        table = {**table, "dynamic": [field for field in dynamic if field not in filled]}
    try:
        with _without_style_warnings():
            metadata = StandardMetadata.from_pyproject(
                {} if table is None else {"project": table},
                path.parent,
                metadata_version="2.5" if names_imports else "2.4",
                allow_extra_keys=False,
                all_errors=True,
            )
    except UnicodeDecodeError as error:
        message = f"The readme or licence file that {path} names is not UTF-8: {error}."
        raise RefusedError(message, "Save it in UTF-8.") from error
    except (ConfigurationError, ExceptionGroup) as raised:
        errors = raised.exceptions if isinstance(raised, ExceptionGroup) else [raised]
        advice = "Correct its [project] table."
        raise ProblemsError([Problem(f"{path}: {error}", advice) for error in errors]) from raised
    if isinstance(metadata.license, str):
        metadata.license = spdx_expression(metadata.license) or metadata.license
    return metadata
