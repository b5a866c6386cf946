"""The Python that a kernel workspace's binding is compiled for."""

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store.locks import find_lock, locked_versions
from jaxlib_builder.system.versions import admits_python
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.workspaces.kernels.setup import Setup


def set_up_python(setup: Setup, version: str, project: Project) -> None:
    locks = dict.fromkeys(locked_versions("python"), "python")
    locks |= {f"{each}-ft": "python-ft" for each in locked_versions("python-ft")}
    if version not in locks:
        raise RefusedError(
            f"There is no lock file for python {version!r}, only for {', '.join(locks)}.",
            "Choose one with --python_version.",
        )
    allowed = project.metadata.requires_python
    if allowed and not admits_python(allowed, version.removesuffix("-ft")):
        raise RefusedError(
            f"{project.path} requires Python {allowed}, and the build is for {version}.",
            "Choose another with --python_version, or change requires-python.",
        )
    setup.variables["HERMETIC_PYTHON_VERSION"] = version
    setup.use(find_lock(locks[version], version.removesuffix("-ft")), "python")
    setup.use(find_lock("nanobind"))
