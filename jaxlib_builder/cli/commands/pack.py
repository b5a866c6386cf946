"""`jaxlib-builder pack`."""

from pathlib import Path
from typing import get_args

import click

from jaxlib_builder.cli.flags import (
    ANY_PATH,
    ReportingCommand,
    force_option,
    wheel_folder_option,
)
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.wheels.tree import pack_tree
from jaxlib_builder.wheels.zip_writer import Compression


@click.command(cls=ReportingCommand)
@click.argument("tree", metavar="DIR", type=ANY_PATH)
@wheel_folder_option("Where the wheel goes. Default: the current folder.", ".")
@click.option(
    "--compression",
    type=click.Choice(get_args(Compression)),
    default="default",
    help="fast is for wheels that stay on this machine; best is many times slower.",
)
@click.option(
    "--jobs",
    "--threads",
    metavar="N",
    type=click.IntRange(min=1),
    help="Threads to compress on. The bytes do not depend on it. Default: one for each core.",
)
@force_option
@click.pass_obj
def pack(
    output: Output,
    tree: Path,
    output_path: Path,
    compression: Compression,
    jobs: int | None,
    force: bool,
) -> None:
    """Write a wheel from an unpacked tree, with a new RECORD.

    The name comes from the tree's .dist-info folder, and the dates from SOURCE_DATE_EPOCH.
    """
    output.show_wheels(pack_tree(tree, output_path, compression, jobs, overwrite=force))
