"""`jaxlib-builder inspect`."""

from pathlib import Path

import click

from jaxlib_builder.cli.flags import ANY_PATH, ReportingCommand
from jaxlib_builder.cli.render import inspect as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.verify import read_facts
from jaxlib_builder.verify.contents import Contents
from jaxlib_builder.verify.findings import printable


@click.command(cls=ReportingCommand)
@click.argument("wheel", type=ANY_PATH)
@click.option(
    "--largest",
    metavar="N",
    type=click.IntRange(min=0),
    default=10,
    help="How many of the largest members to list. Default: 10.",
)
@click.pass_obj
def inspect(output: Output, wheel: Path, largest: int) -> None:
    """Show a wheel's sizes, libraries, GPU code and build options."""
    if not wheel.is_file():
        raise RefusedError(f"{wheel} is not a file.", "Name one wheel.")
    facts = read_facts(wheel)
    if not facts.is_readable:
        defect = facts.defects[-1]
        raise BuilderError(printable(f"{wheel} {defect.message}."), defect.advice)
    render.show(output, Contents.of(facts, largest))
