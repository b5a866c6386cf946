"""`jaxlib-builder retag`."""

import re
from pathlib import Path

import click

from jaxlib_builder.cli.flags import (
    ANY_PATH,
    ReportingCommand,
    force_option,
    wheel_folder_option,
)
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.verify.retag import retag_wheel


@click.command(cls=ReportingCommand)
@click.argument("wheels", metavar="WHEEL...", nargs=-1, required=True, type=ANY_PATH)
@click.option(
    "--platform_tag",
    metavar="TAG",
    multiple=True,
    help="The new tag; join several with dots. Default: the widest that the binaries satisfy.",
)
@wheel_folder_option("Where the new wheel goes. Default: beside the old one.")
@click.option("--remove", is_flag=True, help="Delete the old wheel afterwards.")
@force_option
@click.pass_obj
def retag(
    output: Output,
    wheels: tuple[Path, ...],
    platform_tag: tuple[str, ...],
    output_path: Path | None,
    remove: bool,
    force: bool,
) -> None:
    """Change a wheel's platform tag without recompressing it.

    A tag that the wheel's binaries do not satisfy is refused.
    """
    platforms = [platform for text in platform_tag for platform in re.split("[.,]", text)]
    written: list[Path] = []
    for wheel in wheels:
        folder = output_path or wheel.absolute().parent
        written.append(retag_wheel(wheel, platforms, folder, written, overwrite=force))
    # Removing comes last, so that a refusal leaves every original.
    for wheel in wheels if remove else ():
        if wheel.exists() and not any(map(wheel.samefile, written)):
            wheel.unlink()
    output.show_wheels(*written)
