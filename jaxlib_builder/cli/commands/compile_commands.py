"""`jaxlib-builder compile_commands`."""

from pathlib import Path

import click

from jaxlib_builder.bazel.compile_commands import COMPILE_COMMANDS
from jaxlib_builder.cli.flags import (
    ReportingCommand,
    find_kernel_workspace,
    workspace_option,
)
from jaxlib_builder.cli.render import build as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.pipeline.compile_commands import write_compile_commands
from jaxlib_builder.settings.host import Host


@click.command("compile_commands", cls=ReportingCommand, params=setting_flags())
@workspace_option
@click.pass_context
def compile_commands(ctx: click.Context, /, workspace: Path, **_: object) -> None:
    """Write compile_commands.json for clangd, without compiling.

    It covers the cc_tests and the wheels: unless --wheels is given, the CUDA plugin too.
    """
    advice = "JAX's guide for developers says how to set up clangd there."
    found = find_kernel_workspace(workspace, "compile_commands", advice)
    output, settings = ctx.ensure_object(Output), read_settings(ctx, found.root)
    with output.progress(timestamps=settings.detailed_timestamped_log) as emit:
        sources = write_compile_commands(found, settings, Host.current(), emit)
    render.show_compile_commands(output, found.root / COMPILE_COMMANDS, sources)
