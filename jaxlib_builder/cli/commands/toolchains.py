"""`jaxlib-builder toolchains`."""

from pathlib import Path

import click
from click.core import ParameterSource

from jaxlib_builder.cli.flags import (
    ReportingCommand,
    as_path,
    force_option,
    with_default_command,
    workspace_option,
)
from jaxlib_builder.cli.render import toolchains as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.errors import ProblemsError, RefusedError
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.plan import refuse_unlocked, toolchains_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.store import bundle, contents
from jaxlib_builder.store.locks import LIBRARIES, Lock, all_locks
from jaxlib_builder.store.published import current_locks
from jaxlib_builder.store.store import Store
from jaxlib_builder.workspaces import Workspace, find_workspace
from jaxlib_builder.workspaces.matrix import plan_matrix

_bundle_argument = click.argument("file", type=click.Path(readable=False), callback=as_path)


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, with_default_command("list", args, ctx))


@click.group(cls=_ListsByDefault)
def toolchains() -> None:
    """Manage the toolchain store.

    With no command, the command is `list`.
    """


@toolchains.command("list", cls=ReportingCommand)
@workspace_option
@click.pass_obj
def list_(output: Output, /, **_: object) -> None:
    """Show each locked toolchain, and what the store holds."""
    store = Store(Host.current())
    locks = {store.path_of(lock): lock for lock in (*all_locks(), *contents.installed(store))}
    render.show(output, store, sorted(locks.values(), key=lambda lock: lock.full_name))


@toolchains.command(cls=ReportingCommand, params=setting_flags())
@workspace_option
@click.pass_context
def fetch(ctx: click.Context, /, workspace: Path, **_: object) -> None:
    """Fetch all that a build with the same flags needs.

    That build then works with --offline.
    """
    output, host, found = ctx.ensure_object(Output), Host.current(), find_workspace(workspace)
    with output.progress() as emit:
        pipeline = Pipeline(found, read_settings(ctx, found.root), host, emit)
        pipeline.fetch()
    render.show(output, Store(host), toolchains_of(pipeline.plans))


@toolchains.command(cls=ReportingCommand, params=setting_flags())
@_bundle_argument
@workspace_option
@force_option
@click.pass_context
def export(ctx: click.Context, /, file: Path, workspace: Path, force: bool, **_: object) -> None:
    """Write toolchains to the bundle FILE.

    With flags of `build`, those that such a build needs. Otherwise all that are installed or, if
    none is, those of the default build.
    """
    output, host = ctx.ensure_object(Output), Host.current()
    store = Store(host, offline=bool(ctx.params["offline"]))
    locks = [lock for lock in current_locks() if store.has(lock)]
    locks += (lock for lock in contents.installed(store) if lock.name == LIBRARIES)
    if _has_build_flags(ctx) or not locks:
        found = find_workspace(workspace)
        settings = read_settings(ctx, found.root)
        store, locks = Store(host, settings.offline), _locks_for_build(found, settings, host)
    with output.progress() as emit:
        bundle.export_bundle(store, locks, file, emit, overwrite=force)
    render.show_export(output, store, locks, file)


@toolchains.command("import", cls=ReportingCommand, params=setting_flags("offline"))
@_bundle_argument
@workspace_option
@click.pass_obj
def import_(output: Output, /, file: Path, **_: object) -> None:
    """Check the bundle FILE against the locks, and install its toolchains."""
    store = Store(Host.current())
    with output.progress() as emit:
        locks = bundle.import_bundle(store, file, emit)
    render.show(output, store, locks)


@toolchains.command(cls=ReportingCommand)
@click.option("--all", "everything", is_flag=True, help="Delete every toolchain not in use.")
@click.option("--dry_run", is_flag=True, help="Only say what would be deleted.")
@workspace_option
@click.pass_obj
def prune(output: Output, /, everything: bool, dry_run: bool, **_: object) -> None:
    """Delete toolchains that are superseded or idle for 30 days.

    One that is running, or that a workspace is configured with, always stays.
    """
    store = Store(Host.current())
    removals = contents.prune(store, everything=everything, dry_run=dry_run)
    render.show_pruned(output, store, removals, dry_run=dry_run)


def _has_build_flags(ctx: click.Context) -> bool:
    names = {*SETTINGS, "profile"} - {"offline"}
    return any(ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in names)


def _locks_for_build(workspace: Workspace, settings: Settings, host: Host) -> list[Lock]:
    """Returns the toolchains that a build needs. No preflight runs: they are for another host."""
    plans = plan_matrix(workspace, settings, host)
    errors = [each for plan in plans for each in plan.problems if not each.is_warning]
    if errors:
        raise ProblemsError(list(dict.fromkeys(errors)))
    refuse_unlocked(plans[0], "a bundle")
    if not (locks := toolchains_of(plans)):
        raise RefusedError(
            "This build takes no toolchain from the store, so there is nothing to export.",
            "`jaxlib-builder doctor` shows the Bazel and the clang that it uses.",
        )
    return locks
