"""What a kernel project's wheels are packed from, and the FFI headers that they are built with."""

from pathlib import Path

from jaxlib_builder.project import KernelProject
from jaxlib_builder.project.ffi_headers import ffi_headers
from jaxlib_builder.project.repository import ProjectRepository
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.wheels.project import EXTRAS
from jaxlib_builder.workspaces.kernels.setup import Setup


def set_up_project(setup: Setup, project: KernelProject, stamp: Stamp, state_dir: Path) -> None:
    setup.use(ffi_headers(project.oldest_jaxlib))
    setup.use(find_lock("packer"))
    with setup.keeping_refusal():
        version = project.metadata.stamped(stamp).version
        repository = ProjectRepository(state_dir / "project", project, version)
        setup.use_staged("KERNEL_PROJECT_ROOT", repository)
    if JAXLIB in project.manifest.targets:
        setup.problems += project.packages.problems
    for file in (
        each for each in project.version_files if not project.packages.place_of(each.source)
    ):
        message = f"The version file {file.source} is in no package, so only the sdist gets it."
        setup.warn(message, "If Python imports it, correct its path in [tool.setuptools_scm].")
    if project.offers_plugins and not project.has_dynamic_extras:
        setup.warn(
            "uv will not see the extras that `plugins` adds when it installs from the sources.",
            f'Add "{EXTRAS}" to dynamic in the [project] table of {project.metadata.path}.',
        )
