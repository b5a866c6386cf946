"""`jaxlib-builder toolchains`."""

from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from jaxlib_builder.cli.flags import (
    JaxStyleCommand,
    as_path,
    force_option,
    output_options,
    with_default_command,
    workspace_option,
)
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.render.toolchains import describe, print_toolchains
from jaxlib_builder.cli.render.words import counted, format_size
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.errors import ProblemsError, RefusedError
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.plan import refuse_unlocked, toolchains_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.store import bundle, contents
from jaxlib_builder.store.locks import LIBRARIES, Lock, all_locks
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


@toolchains.command("list", cls=JaxStyleCommand)
@workspace_option
@output_options
@click.pass_obj
def list_(output: Output, /, **_: object) -> None:
    """Show each locked toolchain, and what the store holds."""
    store = Store(Host.current())
    locks = {store.path_of(lock): lock for lock in (*all_locks(), *contents.installed(store))}
    _report(output, store, sorted(locks.values(), key=lambda lock: lock.name))


@toolchains.command(cls=JaxStyleCommand, params=setting_flags())
@workspace_option
@output_options
@click.pass_context
def fetch(ctx: click.Context, /, workspace: Path, **_: object) -> None:
    """Fetch all that a build with the same flags needs.

    That build then works with --offline.
    """
    output, host, found = ctx.ensure_object(Output), Host.current(), find_workspace(workspace)
    with output.progress() as emit:
        pipeline = Pipeline(found, read_settings(ctx, found.root), host, emit)
        pipeline.fetch()
    _report(output, Store(host), toolchains_of(pipeline.plans))


@toolchains.command(cls=JaxStyleCommand, params=setting_flags())
@_bundle_argument
@workspace_option
@force_option
@output_options
@click.pass_context
def export(ctx: click.Context, /, file: Path, workspace: Path, force: bool, **_: object) -> None:
    """Write toolchains to the bundle FILE.

    With flags of `build`, those that such a build needs. Otherwise all that are installed or, if
    none is, those of the default build.
    """
    output, host = ctx.ensure_object(Output), Host.current()
    store = Store(host, offline=bool(ctx.params["offline"]))
    locks = [lock for lock in all_locks() if store.has(lock)]
    locks += (lock for lock in contents.installed(store) if lock.name == LIBRARIES)
    if _names_a_build(ctx) or not locks:
        found = find_workspace(workspace)
        settings = read_settings(ctx, found.root)
        store, locks = Store(host, settings.offline), _needed(found, settings, host)
    with output.progress() as emit:
        bundle.export_bundle(store, locks, file, emit, overwrite=force)
    if output.as_json:
        output.print_json({"bundle": str(file), "toolchains": describe(store, locks)})
    else:
        size = format_size(file.stat().st_size)
        output.results.print(f"{file}: {counted(len(locks), 'toolchain')}, {size}")


@toolchains.command("import", cls=JaxStyleCommand, params=setting_flags("offline"))
@_bundle_argument
@workspace_option
@output_options
@click.pass_obj
def import_(output: Output, /, file: Path, **_: object) -> None:
    """Check the bundle FILE against the locks, and install its toolchains."""
    store = Store(Host.current())
    with output.progress() as emit:
        locks = bundle.import_bundle(store, file, emit)
    _report(output, store, locks)


@toolchains.command(cls=JaxStyleCommand)
@click.option("--all", "everything", is_flag=True, help="Delete every toolchain not in use.")
@click.option("--dry_run", is_flag=True, help="Only say what would be deleted.")
@workspace_option
@output_options
@click.pass_obj
def prune(output: Output, /, everything: bool, dry_run: bool, **_: object) -> None:
    """Delete toolchains that are superseded or idle for 30 days.

    One that is running, or that a workspace is configured with, always stays.
    """
    store = Store(Host.current())
    removals = contents.prune(store, everything=everything, dry_run=dry_run)
    freed = sum(removal.size for removal in removals)
    if output.as_json:
        paths = [str(removal.path) for removal in removals]
        output.print_json({"removed": paths, "freed": freed, "dry_run": dry_run})
        return
    for removal in removals:
        if removal.path.parent == store.toolchains_dir:
            output.results.print(f"{removal.path.name}: {format_size(removal.size)}")
    summary = f"{'Would free' if dry_run else 'Freed'} {format_size(freed)}, archives included."
    output.results.print(summary if removals else "Nothing to prune.")


def _names_a_build(ctx: click.Context) -> bool:
    names = {*SETTINGS, "profile"} - {"offline"}
    return any(ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in names)


def _needed(workspace: Workspace, settings: Settings, host: Host) -> list[Lock]:
    """With no preflight: the bundle is for another machine."""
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


def _report(output: Output, store: Store, locks: Sequence[Lock]) -> None:
    described = describe(store, locks)
    if output.as_json:
        output.print_json({"store": str(store.toolchains_dir), "toolchains": described})
    else:
        output.results.print(f"Toolchains in {store.toolchains_dir}", style="bold")
        print_toolchains(output.results, described)
