"""`jaxlib-builder requirements_update`."""

from pathlib import Path

import click

from jaxlib_builder.cli.flags import ReportingCommand, workspace_option
from jaxlib_builder.cli.render import build as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Notice
from jaxlib_builder.pipeline import lock_updates
from jaxlib_builder.settings.host import Host
from jaxlib_builder.workspaces import find_workspace
from jaxlib_builder.workspaces.jax import JaxWorkspace
from jaxlib_builder.workspaces.jax.lock_update import plan_lock_update
from jaxlib_builder.workspaces.kernels import KernelWorkspace

_SETTINGS = ("python_version", "bazel_path", "bazel_options", "bazel_startup_options")


@click.command(
    "requirements_update",
    cls=ReportingCommand,
    params=setting_flags(*_SETTINGS, "detailed_timestamped_log"),
)
@click.argument("names", nargs=-1)
@workspace_option
@click.option("--nightly_update", is_flag=True, help="Consider nightly and pre-release packages.")
@click.option("--dry_run", is_flag=True, help="Show what would be done.")
@click.pass_context
def requirements_update(
    ctx: click.Context,
    /,
    names: tuple[str, ...],
    workspace: Path,
    nightly_update: bool,
    dry_run: bool,
    **_: object,
) -> None:
    """Refresh the workspace's lock files.

    In a JAX checkout those are its Python requirements. In a kernel project they are its libraries,
    and in a clone of jaxlib-builder its toolchains: all, or NAMES such as eigen or cuda-12.9.
    """
    output, host, found = ctx.ensure_object(Output), Host.current(), find_workspace(workspace)
    settings = read_settings(ctx, found.root)
    if settings.offline and not dry_run:
        text = f"Lock files cannot be updated offline, which {settings.source_of('offline')} sets."
        raise RefusedError(text, "Unset it.")
    if isinstance(found, KernelWorkspace):
        with output.progress(timestamps=settings.detailed_timestamped_log) as emit:
            paths = lock_updates.update_kernel_locks(
                found.project, names, host, emit, dry_run=dry_run
            )
        render.show_updated_locks(output, found.root, paths)
        return
    assert isinstance(found, JaxWorkspace)
    if names:
        raise click.UsageError("A JAX checkout has no toolchain locks to name.", ctx)
    with output.progress(timestamps=settings.detailed_timestamped_log) as emit:
        update = plan_lock_update(found.checkout, settings, host, nightly=nightly_update)
        for note in update.notes:
            emit(Notice(note))
        if not dry_run:
            lock_updates.update_python_locks(update, found.root, host, emit)
    render.show_python_lock_update(output, found.root, update.commands, dry_run=dry_run)
