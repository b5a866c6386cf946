"""Refreshes a workspace's lock files: JAX's Python requirements, or the toolchains' locks."""

from collections.abc import Sequence
from pathlib import Path

from jaxlib_builder import process
from jaxlib_builder.bazel.launcher import variables_to_start
from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.events import CommandOutput, Emit, step
from jaxlib_builder.files import locked
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.provision.store import Store
from jaxlib_builder.settings.host import Host
from jaxlib_builder.workspaces.jax_checkout.lock_update import LockUpdate


def update_python_locks(update: LockUpdate, workspace: Path, host: Host, emit: Emit) -> None:
    variables = {}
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


def toolchain_locks_of(workspace: Path) -> Path:
    locks = workspace / "toolchains" / "locks"
    if not (locks / "requests").is_dir():
        raise RefusedError(
            f"{workspace} has no lock files of its own: it uses those of jaxlib-builder.",
            "Upgrade jaxlib-builder for newer toolchains.",
        )
    return locks / "linux-64"


def update_toolchain_locks(locks_dir: Path, names: Sequence[str], emit: Emit) -> list[Path]:
    from jaxlib_builder.provision.solve import update_locks

    return update_locks(locks_dir, names, emit)
