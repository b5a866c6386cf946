"""`jaxlib-builder init`."""

import shlex
import textwrap
from pathlib import Path

import click
from rich.console import Console

from jaxlib_builder.cli.flags import JaxStyleCommand, as_path, output_options
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.scaffold import Draft, draft_project, write_project
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB


@click.command(cls=JaxStyleCommand)
@click.argument("folder", metavar="DIR", type=click.Path(readable=False), callback=as_path)
@click.option("--name", metavar="NAME", help="A new project's name. Default: that of the folder.")
@click.option(
    "--builder_url",
    metavar="URL",
    help="Where pip and CI get jaxlib-builder. Default: the URL that it was installed from.",
)
@click.option("--dry_run", is_flag=True, help="List the files; write nothing.")
@output_options
@click.pass_obj
def init(
    output: Output, folder: Path, name: str | None, builder_url: str | None, dry_run: bool
) -> None:
    """Start a kernel workspace in DIR, or adopt the project there. Nothing is overwritten."""
    draft = draft_project(folder, name, builder_url)
    if not dry_run:
        write_project(draft)
    if output.as_json:
        output.print_json(
            {
                "workspace": {"kind": "kernels", "path": str(folder.resolve())},
                "name": draft.name,
                "builder_url": draft.builder_url,
                "adopted": draft.is_adopted,
                "files": list(draft.files),
                "extended": list(draft.extended),
                "left_to_do": [
                    {"message": each.message, "advice": each.advice} for each in draft.left_to_do
                ],
            }
        )
        return
    _print_files(output.results, draft, dry_run)
    _print_left_to_do(output.results, draft)
    if draft.files and not dry_run:
        _print_next_steps(output.results, draft)


def _print_files(console: Console, draft: Draft, dry_run: bool) -> None:
    if not draft.files:
        console.print(f"{draft.name} in {draft.folder} lacks no file or table", style="bold")
        return
    verb = "adopt" if draft.is_adopted else "start"
    verb = f"Would {verb}" if dry_run else f"{verb.capitalize()}ed"
    console.print(f"{verb} {draft.name} in {draft.folder}", style="bold")
    for file in draft.files:
        console.print(f"  {file} (extended)" if file in draft.extended else f"  {file}")


def _print_left_to_do(console: Console, draft: Draft) -> None:
    if draft.left_to_do:
        console.print("Left to do", style="bold")
    for each in draft.left_to_do:
        console.print(f"  - {each.message}")
        console.print(textwrap.indent(each.advice, "    "))


def _print_next_steps(console: Console, draft: Draft) -> None:
    console.print("Next", style="bold")
    if draft.folder.resolve() != Path.cwd():
        console.print(f"  cd {shlex.quote(str(draft.folder))}")
    has_plugin = CUDA_PLUGIN in draft.files.get("pyproject.toml", "")
    console.print("  jaxlib-builder build" + f" --wheels={JAXLIB},{CUDA_PLUGIN}" * has_plugin)
    console.print("  jaxlib-builder test")
    if not draft.builder_url:
        where = "see the comments in pyproject.toml and .github/workflows/wheels.yml."
        if draft.is_adopted:
            where = 'in [build-system], require "jaxlib-builder @ URL".'
        console.print(
            "jaxlib-builder is not on PyPI. Before others build this project, say where it is:"
        )
        console.print(where)
