"""`jaxlib-builder build`."""

from pathlib import Path

import click

from jaxlib_builder.cli.flags import ReportingCommand, workspace_option
from jaxlib_builder.cli.render import build as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.events import Notice
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.settings.host import Host
from jaxlib_builder.workspaces import find_workspace


@click.command(cls=ReportingCommand, params=setting_flags())
@workspace_option
@click.option("--dry_run", is_flag=True, help="Show the plan; write and download nothing.")
@click.option("--configure_only", is_flag=True, help="Fetch toolchains and write the rc file.")
@click.pass_context
def build(
    ctx: click.Context, /, workspace: Path, dry_run: bool, configure_only: bool, **_: object
) -> None:
    """Build wheels, verify them and publish them."""
    output, host, found = ctx.ensure_object(Output), Host.current(), find_workspace(workspace)
    settings = read_settings(ctx, found.root)
    with output.progress(timestamps=settings.detailed_timestamped_log) as emit:
        pipeline = Pipeline(found, settings, host, emit)
        if not configure_only and (advice := found.quicker_way(settings, host)):
            emit(Notice(advice))
        outcome = None
        if configure_only and not dry_run:
            pipeline.configure()
        elif not dry_run:
            outcome = pipeline.build(may_retag=True, meanwhile=lambda: render.load_ahead(output))
    render.show(output, pipeline.plans, outcome, host, is_written=not dry_run)
