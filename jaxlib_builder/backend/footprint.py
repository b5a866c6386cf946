"""Installers build in folders that they then delete, and nobody returns to clean up after them."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from jaxlib_builder.bazel.launcher import variables_to_start
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit
from jaxlib_builder.plan import Plan, state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.system import process


@contextmanager
def left_as_found(plan: Plan, host: Host, emit: Emit) -> Iterator[None]:
    """Keeps Bazel's server and files only where the command line has built before.

    The disk cache still holds what was compiled.
    """
    state_dir, rc_file = state_dir_of(plan.workspace, host), plan.workspace / RC_FILE
    with _alone_in(plan.workspace), ExitStack() as afterwards:
        if not state_dir.exists():
            afterwards.callback(_remove, state_dir)
            if not rc_file.exists():
                afterwards.callback(rc_file.unlink, missing_ok=True)
            afterwards.callback(_remove_links, plan.workspace, kept=_links_in(plan.workspace))
            afterwards.callback(_stop_server, plan, emit)
        yield


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Locks the folder itself, since a lock file would be left behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks only what is open for writing.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _stop_server(plan: Plan, emit: Emit) -> None:
    # Spelled out, because a failed build may have taken back the rc file that holds them.
    program, *startup = plan.launcher
    command = [program, *plan.options.startup, *startup, "shutdown"]
    variables = variables_to_start(plan.locked_bazel, lambda _: None)
    with suppress(BuilderError):  # Bazel itself could not be fetched.
        process.run(command, lambda _: None, emit, plan.workspace, variables)


def _links_in(workspace: Path) -> set[Path]:
    return set(filter(Path.is_symlink, workspace.glob("bazel-*")))


def _remove_links(workspace: Path, kept: set[Path]) -> None:
    for link in _links_in(workspace) - kept:
        link.unlink()


def _remove(tree: Path) -> None:
    # Bazel makes its output folders read-only.
    for folder, _, _ in os.walk(tree):
        Path(folder).chmod(0o700)
    shutil.rmtree(tree, ignore_errors=True)
