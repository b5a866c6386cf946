"""`jaxlib-builder test`."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from jaxlib_builder.cli.flags import (
    ReportingCommand,
    find_kernel_workspace,
    workspace_option,
)
from jaxlib_builder.cli.render import test as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_sources, setting_flags
from jaxlib_builder.pipeline.testing import Request, build_and_test
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.layers import PYTEST_OPTIONS
from jaxlib_builder.settings.model import SETTINGS

# What is tested is the wheel.
_SETTINGS = [*(name for name in SETTINGS if name != "editable"), PYTEST_OPTIONS.name]


@click.command(cls=ReportingCommand, params=setting_flags(*_SETTINGS))
@workspace_option
@click.option("--oldest_jax", is_flag=True, help="Use the oldest jax that the project allows.")
@click.argument("pytest_arguments", nargs=-1, metavar="[-- PYTEST_ARGUMENTS]")
@click.pass_context
def test(
    ctx: click.Context,
    /,
    workspace: Path,
    oldest_jax: bool,
    pytest_arguments: Sequence[str],
    **_: object,
) -> None:
    """Run the cc_tests, build the wheels, and run pytest on them in a clean environment."""
    advice = "Build the wheels with `jaxlib-builder build`, install them, and run pytest there."
    found = find_kernel_workspace(workspace, "test", advice)
    output, sources = ctx.ensure_object(Output), read_sources(ctx, found.root)
    settings = sources.settings()
    typed = (_absolute_if_path(word, found.root) for word in pytest_arguments)
    request = Request(found, settings, oldest_jax, (*sources.pytest_options(), *typed))
    with output.progress(timestamps=settings.detailed_timestamped_log) as emit:
        results = build_and_test(request, Host.current(), emit)
    ctx.exit(render.show(output, results))


def _absolute_if_path(word: str, root: Path) -> str:
    """Makes a path from a subfolder absolute, since pytest runs at the top of the workspace."""
    path = word.partition("::")[0]
    is_path = "/" in path or path.endswith(".py") or path == "."
    is_below = Path.cwd() != root and is_path and os.access(path, os.F_OK)
    return str(Path.cwd() / word) if is_below else word
