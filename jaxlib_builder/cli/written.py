"""What `pack` and `retag` print: the path alone, so that a script can capture it."""

from pathlib import Path

import click

from jaxlib_builder.cli.output import Output


def print_written(output: Output, wheel: Path) -> None:
    if not output.as_json:
        click.echo(wheel)
        return
    from jaxlib_builder.files import sha256_of

    written = {"path": str(wheel), "sha256": sha256_of(wheel), "size": wheel.stat().st_size}
    output.print_json({"wheels": [written]})
