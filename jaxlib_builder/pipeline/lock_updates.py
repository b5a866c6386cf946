"""Refreshes a workspace's lock files: JAX's Python requirements, libraries, or toolchains."""

from collections.abc import Sequence
from pathlib import Path

from jaxlib_builder.bazel.startup import variables_to_start
from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.events import CommandOutput, Emit, step
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.project import KernelProject
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.libraries.lock import LOCK_FILE
from jaxlib_builder.store.locks import host_platform
from jaxlib_builder.store.store import Store
from jaxlib_builder.system import process
from jaxlib_builder.system.files import locked
from jaxlib_builder.targets.platform import LOCKED_PLATFORM
from jaxlib_builder.workspaces.jax.lock_update import LockUpdate


def update_python_locks(update: LockUpdate, workspace: Path, host: Host, emit: Emit) -> None:
    variables: process.Variables = {}
    if update.bazel and (lock := update.bazel.lock):
        variables = variables_to_start(Store(host).ensure(lock, emit), emit)

    def show(line: str) -> None:
        emit(CommandOutput(line, is_diagnostic=True))

    with locked(state_dir_of(workspace, host) / "lock", "a build in this workspace", emit):
        for command in update.commands:
            with step("Updating the lock files", emit):
                if status := process.run(command, show, emit, workspace, variables):
                    raise BuilderError(
                        f"The update failed with exit status {status}.",
                        "Mend the cause above and run it again.",
                    )


def update_kernel_locks(
    project: KernelProject, names: Sequence[str], host: Host, emit: Emit, *, dry_run: bool
) -> list[Path]:
    """Solves the libraries and toolchains in `names` again, or all, and returns their locks."""
    ranges, locks = project.manifest.libraries, project.root / "toolchains" / "locks"
    libraries = [name.lower() for name in names if name.lower() in ranges]
    toolchains = [name for name in names if name.lower() not in ranges]
    has_toolchains = (locks / "requests").is_dir()
    if not (has_toolchains or (ranges and not toolchains)):
        what = f"no library named {', '.join(toolchains)}" if ranges else "no lock files of its own"
        raise RefusedError(
            f"{project.root} has {what}.",
            "Name libraries in [tool.jaxlib-builder.libraries]. For newer toolchains, upgrade "
            "jaxlib-builder.",
        )
    paths = []
    if libraries or (ranges and not names):
        paths.append(project.root / LOCK_FILE)
        if not dry_run:
            from jaxlib_builder.store.libraries.solve import lock_libraries

            lock_libraries(project.root, ranges, host, emit, libraries or None, host_platform(host))
    if toolchains or (has_toolchains and not names):
        paths += _update_toolchain_locks(
            locks / LOCKED_PLATFORM.conda_subdir, toolchains, emit, dry_run=dry_run
        )
    return paths


def _update_toolchain_locks(
    folder: Path, names: Sequence[str], emit: Emit, *, dry_run: bool
) -> list[Path]:
    if dry_run:
        named = [(folder.parent if "/" in name else folder) / f"{name}.json" for name in names]
        return named or sorted(folder.parent.glob("*/*.json"))
    from jaxlib_builder.store.solve import update_locks

    return update_locks(folder, names, emit)
