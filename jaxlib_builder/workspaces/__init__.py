"""The kinds of workspace. Each turns settings into a plan; the rest of the tool is shared."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol

from jaxlib_builder.bazel.cache.options import CachedBuild
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.workspaces import kernels


class Workspace(Protocol):
    """A folder that wheels are built in. Each kind owns its plan, its checks and its outputs."""

    @property
    def root(self) -> Path: ...

    @property
    def targets(self) -> Mapping[str, str]:
        """The Bazel label of each wheel that can be built here, by its `--wheels` name."""

    def also_building(self, labels: Collection[str], settings: Settings) -> Settings:
        """Returns the settings with each wheel added whose target is among `labels`."""

    def plan(self, settings: Settings, host: Host) -> Plan:
        """Plans a build for one Python. Writes nothing; at most, it asks programs for versions."""

    def cached_build(self, plan: Plan, settings: Settings, host: Host) -> CachedBuild:
        """Returns what the caches need to know of one of its plans."""

    def quicker_way(self, settings: Settings, host: Host) -> str | None:
        """Returns a line of advice, if other flags would give the same wheels much sooner."""


def _recognise_jax(folder: Path) -> Workspace | None:
    from jaxlib_builder.workspaces import jax  # A kernel workspace need not wait for it.

    return jax.recognise(folder)


_KINDS = (kernels.recognise, _recognise_jax)


def find_workspace(start: Path) -> Workspace:
    """Returns the nearest workspace at or above `start`."""
    start = start.resolve()
    if not start.is_dir():
        raise RefusedError(f"{start} is not a folder.", "Check --workspace.")
    for folder in (start, *start.parents):
        for recognise in _KINDS:
            if workspace := recognise(folder):
                return workspace
    raise RefusedError(
        f"{start} is not inside a workspace: a JAX checkout, or a folder with a WORKSPACE file "
        "and a [tool.jaxlib-builder.workspace] table in its pyproject.toml.",
        "Run the command in one, or name one with --workspace.",
    )
