"""`jaxlib-builder init`."""

from pathlib import Path

import click

from jaxlib_builder.cli.flags import ReportingCommand, as_path
from jaxlib_builder.cli.render import init as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.scaffold import draft_project, write_project


@click.command(cls=ReportingCommand)
@click.argument("folder", metavar="DIR", type=click.Path(readable=False), callback=as_path)
@click.option("--name", metavar="NAME", help="A new project's name. Default: that of the folder.")
@click.option(
    "--builder_url",
    metavar="URL",
    help="Where pip and CI get jaxlib-builder. Default: the URL that it was installed from.",
)
@click.option("--dry_run", is_flag=True, help="List the files; write nothing.")
@click.pass_obj
def init(
    output: Output, folder: Path, name: str | None, builder_url: str | None, dry_run: bool
) -> None:
    """Start a kernel workspace in DIR, or adopt the project there. Nothing is overwritten."""
    draft = draft_project(folder, name, builder_url)
    if not dry_run:
        write_project(draft)
    render.show(output, draft, dry_run=dry_run)
