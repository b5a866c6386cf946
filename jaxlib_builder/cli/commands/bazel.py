"""`jaxlib-builder bazel`."""

import os
import signal
from pathlib import Path

import click

from jaxlib_builder.cli.flags import workspace_option
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.pipeline.bazel_command import prepare_bazel
from jaxlib_builder.settings.host import Host
from jaxlib_builder.workspaces import find_workspace


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@workspace_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def bazel(output: Output, workspace: Path, arguments: tuple[str, ...]) -> None:
    """Run the workspace's Bazel, as the last build set it up.

    Naming a wheel's target also fetches and enables what that wheel needs.
    """
    with output.progress() as emit:
        command = prepare_bazel(arguments, find_workspace(workspace), Host.current(), emit)
    if command is None:
        return
    for name, value in command.environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    os.chdir(command.folder)
    # Python ignores SIGPIPE, and Bazel would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(command.arguments[0], command.arguments)
