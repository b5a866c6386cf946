"""`jaxlib-builder bazel`."""

import dataclasses
import os
import signal
from pathlib import Path

import click

from jaxlib_builder.cli.flags import workspace_option
from jaxlib_builder.cli.output import Output
from jaxlib_builder.pipeline import Pipeline
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.saved import load_settings
from jaxlib_builder.workspaces import find_workspace


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@workspace_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def bazel(output: Output, workspace: Path, arguments: tuple[str, ...]) -> None:
    """Run the workspace's Bazel, as the last build set it up.

    Naming a wheel's target also fetches and enables what that wheel needs.
    """
    host, found = Host.current(), find_workspace(workspace)
    saved = load_settings(state_dir_of(found.root, host))
    named = {argument.lstrip("@/") for argument in arguments}
    wheels = tuple(
        selector
        for selector, target in found.targets.items()
        if selector in saved.wheels or target.lstrip("/") in named
    )
    settings = dataclasses.replace(saved, wheels=wheels or tuple(found.targets), output_path=None)
    with output.progress() as emit:
        pipeline = Pipeline(found, settings, host, emit)
        pipeline.configure()

    # Inside the workspace, relative labels keep their meaning.
    if not Path.cwd().is_relative_to(found.root):
        os.chdir(found.root)
    signal.signal(
        signal.SIGPIPE, signal.SIG_DFL
    )  # Python ignores it, and Bazel would inherit that.
    os.execv(pipeline.plan.launcher[0], [*pipeline.plan.launcher, *arguments])
