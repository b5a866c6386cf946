"""All that differs between releasing JAX and releasing a kernel project."""

import os
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.backend.sdist import sources_of, write_sdist
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.jax import JaxWorkspace
from jaxlib_builder.workspaces.kernels import KernelWorkspace


class Product:
    """What a workspace releases. `project` is its kernel project, and is None for JAX."""

    def __init__(self, workspace: Workspace, tree: SourceTree) -> None:
        self.workspace, self._tree = workspace, tree
        self._jax = workspace if isinstance(workspace, JaxWorkspace) else None
        self._kernels = workspace if isinstance(workspace, KernelWorkspace) else None
        self.project = self._kernels.project if self._kernels else None
        self.name = self.project.metadata.name if self.project else "jax"

    def version(self, settings: Settings) -> Version | None:
        """Returns a kernel project's version. JAX's is certain only once its wheels are built."""
        return self._kernels.stamped_project(settings).version if self._kernels else None

    def wants_debug_symbols(self, settings: Settings) -> bool:
        """Says whether to write debug symbols, which a kernel project does unless told not to."""
        is_default = settings.source_of("debug_symbols") == "default"
        return settings.debug_symbols or (is_default and self._kernels is not None)

    def bazel_options(self, settings: Settings) -> tuple[str, ...]:
        """Returns the option by which JAX's releases record their commit in jaxlib.version."""
        flag, commit = "//jaxlib/tools:jaxlib_git_hash", self._tree.commit
        has_flag = self._jax and not settings.prebuilt_xla and self._jax.checkout.first_target(flag)
        return (f"--{flag}={commit}",) if has_flag and commit else ()

    def write_sdists(self, settings: Settings, folder: Path) -> list[Path]:
        """Writes a kernel project's sdist. JAX's comes from Bazel, with the wheels."""
        if not (self._kernels and (version := self.version(settings))):
            return []
        return [write_sdist(self._kernels, version, folder, self._tree.outputs)]

    def sdist_sources(self) -> Mapping[str, Path]:
        return sources_of(self.project, self._tree.outputs) if self.project else {}

    def is_ignored_package_file(self, path: Path) -> bool:
        if not (project := self.project):
            return False
        name = os.path.relpath(path, self.workspace.root)
        is_ignored = name not in project.files or "/__pycache__/" in name
        return is_ignored and bool(project.packages.place_of(name))
