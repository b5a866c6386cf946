"""What `pack` and `retag` print: the paths alone, so that a script can capture them."""

from pathlib import Path

import click

from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.system.files import sha256_of


def print_written(output: Output, *wheels: Path) -> None:
    if not output.as_json:
        click.echo("\n".join(map(str, wheels)))
        return
    written = [{"path": str(w), "sha256": sha256_of(w), "size": w.stat().st_size} for w in wheels]
    output.print_json({"wheels": written})
