"""`jaxlib-builder requirements_update`."""

import shlex
from pathlib import Path

import click

from jaxlib_builder.cli.flags import JaxStyleCommand, output_options, workspace_option
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Notice
from jaxlib_builder.pipeline import lock_updates as requirements
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.shown import without_secrets
from jaxlib_builder.workspaces import find_workspace
from jaxlib_builder.workspaces.jax import JaxWorkspace
from jaxlib_builder.workspaces.jax.lock_update import plan_lock_update
from jaxlib_builder.workspaces.kernels import KernelWorkspace

_SETTINGS = ("python_version", "bazel_path", "bazel_options", "bazel_startup_options")


@click.command(
    "requirements_update",
    cls=JaxStyleCommand,
    params=setting_flags(*_SETTINGS, "detailed_timestamped_log"),
)
@click.argument("names", nargs=-1)
@workspace_option
@click.option("--nightly_update", is_flag=True, help="Consider nightly and pre-release packages.")
@click.option("--dry_run", is_flag=True, help="Show what would be done.")
@output_options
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
        source = settings.source_of("offline")
        raise RefusedError(
            f"Lock files cannot be updated offline, which {source} sets.", "Unset it."
        )
    fields: dict[str, object]
    with output.progress(timestamps=settings.detailed_timestamped_log) as emit:
        if isinstance(found, JaxWorkspace):
            if names:
                raise click.UsageError("A JAX checkout has no toolchain locks to name.", ctx)
            update = plan_lock_update(found.checkout, settings, host, nightly=nightly_update)
            for note in update.notes:
                emit(Notice(note))
            if not dry_run:
                requirements.update_python_locks(update, found.root, host, emit)
            shown = [list(map(without_secrets, command)) for command in update.commands]
            kind, fields = "jax", {"commands": shown}
            lines = [shlex.join(command) for command in shown if dry_run]
        else:
            assert isinstance(found, KernelWorkspace)
            paths = requirements.update_kernel_locks(
                found.project, names, host, emit, dry_run=dry_run
            )
            lines = [str(path) for path in paths]
            kind, fields = "kernels", {"commands": [], "locks": lines}

    if output.as_json:
        place = {"kind": kind, "path": str(found.root)}
        output.print_json({"workspace": place, "options": [], **fields})
    else:
        for line in lines:
            output.results.print(line)
