"""`jaxlib-builder bazel`."""

import dataclasses
import os
import signal
from pathlib import Path

import click

from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.bazel.rc_files import written_options
from jaxlib_builder.cli.flags import workspace_option
from jaxlib_builder.cli.output import Output
from jaxlib_builder.events import Emit
from jaxlib_builder.pipeline import Pipeline
from jaxlib_builder.plan import Plan, state_dir_of
from jaxlib_builder.provision.store import Store
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.saved import SETTINGS_FILE, load_settings
from jaxlib_builder.settings.sources import Sources
from jaxlib_builder.workspaces import find_workspace
from jaxlib_builder.workspaces.matrix import plan_matrix

_NEED_NO_COMPILER = (None, "clean", "help", "shutdown", "version")


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@workspace_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def bazel(output: Output, workspace: Path, arguments: tuple[str, ...]) -> None:
    """Run the workspace's Bazel, as the last build set it up.

    Naming a wheel's target also fetches and enables what that wheel needs.
    """
    host, found = Host.current(), find_workspace(workspace)
    # Inside the workspace, relative labels keep their meaning.
    folder = Path.cwd() if Path.cwd().is_relative_to(found.root) else found.root
    words = [argument for argument in arguments if not argument.startswith("-")]
    named = {_absolute_label(word, folder.relative_to(found.root)) for word in words}
    saved = load_settings(state_dir := state_dir_of(found.root, host))
    if not (state_dir / SETTINGS_FILE).exists():
        saved = Sources.read(found.root, {}, host.environment).settings()
    wheels = tuple(
        selector
        for selector, target in found.targets.items()
        if selector in saved.wheels or target in named
    )
    settings = dataclasses.replace(saved, wheels=wheels or tuple(found.targets), output_path=None)
    bazel_only = next(iter(words), None) in _NEED_NO_COMPILER
    with output.progress() as emit:
        if bazel_only and (found.root / RC_FILE).exists():
            plan = plan_matrix(found, settings, host)[0]
            launcher = _launcher_alone(plan, settings, host, emit)
        else:
            pipeline = Pipeline(found, settings, host, emit)
            pipeline.configure(bazel_only=bazel_only)
            plan = pipeline.plans[0]
            launcher = plan.launcher
    for command in plan.commands[:1]:
        os.environ.update(command.environment)
    os.chdir(folder)
    # Python ignores SIGPIPE, and Bazel would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Bazel takes --version only when it stands alone.
    launcher = launcher[: 1 if arguments == ("--version",) else None]
    os.execv(launcher[0], [*launcher, *arguments])


def _launcher_alone(plan: Plan, settings: Settings, host: Host, emit: Emit) -> tuple[str, ...]:
    """Stopping or cleaning must work when a build would not, and leave the rc file as it is."""
    for lock in (each for each in plan.toolchains if each.name == "bazel"):
        Store(host, settings.offline).ensure(lock, emit)
    # Given twice, they would count as other options, and Bazel would restart its server.
    startup = () if written_options(plan.workspace, ["startup"]) else plan.options.startup
    return (plan.launcher[0], *startup, *plan.launcher[1:])


def _absolute_label(word: str, package: Path) -> str:
    if "//" in word:
        return word.lstrip("@")
    below, _, name = word.rpartition(":")
    return f"//{'/'.join((package / below).parts)}:{name}"
