"""`jaxlib-builder explain`."""

from pathlib import Path

import click

from jaxlib_builder.cli.flags import ReportingCommand, workspace_option
from jaxlib_builder.cli.render import explain as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.explain.last_build import LastBuild
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.workspaces import find_workspace


@click.command(cls=ReportingCommand)
@workspace_option
@click.pass_obj
def explain(output: Output, workspace: Path) -> None:
    """Say why the last build redid work, and which actions took longest."""
    build = LastBuild.load(state_dir_of(find_workspace(workspace).root, Host.current()))
    render.show(output, build)
