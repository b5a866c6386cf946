"""What an installer asks of the backend: one distribution of the workspace that it is run in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project.listing import PKG_INFO
from jaxlib_builder.settings.layers import name_of
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.sources import Sources
from jaxlib_builder.settings.values import as_switch
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.workspaces.kernels import KernelWorkspace, recognise

ConfigSettings = Mapping[str, str | list[str]] | None


@dataclass(frozen=True)
class Request:
    workspace: KernelWorkspace
    settings: Settings
    verbose: bool

    @classmethod
    def read(cls, config_settings: ConfigSettings) -> Self:
        workspace = _workspace_at(Path.cwd())
        given = {name_of(key.lstrip("-")): value for key, value in (config_settings or {}).items()}
        verbose = as_switch(str(given.pop("verbose", "off"))) is not False
        settings = Sources.read(workspace.root, given, os.environ).settings()
        # Files and variables describe the project's whole build; an installer wants its own part.
        settings = replace(
            settings,
            wheels=settings.wheels if "wheels" in given else (JAXLIB,),
            python_version=settings.python_version if "python_version" in given else None,
            editable=settings.editable and "editable" in given,
        )
        _refuse_more_than_a_wheel(settings)
        if (workspace.root / PKG_INFO).is_file():
            settings = _unstamped(settings)
        return cls(workspace, settings, verbose)

    def project(self) -> Project:
        return self.workspace.stamped_project(self.settings)


def _workspace_at(folder: Path) -> KernelWorkspace:
    if workspace := recognise(folder):
        return workspace
    raise RefusedError(
        f"{folder} is not a kernel workspace, which jaxlib_builder.backend needs.",
        "Give it a WORKSPACE file and a [tool.jaxlib-builder.workspace] table, as "
        "`jaxlib-builder init` does.",
    )


def _refuse_more_than_a_wheel(settings: Settings) -> None:
    for name, values in (
        ("wheels", settings.wheels),
        ("python_version", settings.python_versions(running="")),
    ):
        if len(values) > 1:
            raise RefusedError(
                f"{name} names {', '.join(values)}, and a build backend returns one wheel.",
                f"Name one, or run `jaxlib-builder build --{name}={','.join(values)}`.",
            )
    if settings.editable:
        raise RefusedError(
            "editable is the installer's to choose.", "Leave it out, and run `pip install -e`."
        )


def _unstamped(settings: Settings) -> Settings:
    """An sdist's version has its stamp already, and its wheel must have the same version."""
    options = (o for o in settings.bazel_options if not o.startswith("--repo_env=ML_WHEEL_"))
    return replace(
        settings,
        wheel_type=None,
        wheel_build_date=None,
        wheel_git_hash=None,
        wheel_version_suffix=None,
        bazel_options=tuple(options),
    )
