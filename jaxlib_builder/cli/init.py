"""`jaxlib-builder init`."""

import shlex
from pathlib import Path

import click
from rich.console import Console

from jaxlib_builder.cli.flags import JaxStyleCommand, as_path, output_options
from jaxlib_builder.cli.output import Output
from jaxlib_builder.scaffold import NewProject, draft_project, write_project


@click.command(cls=JaxStyleCommand)
@click.argument("folder", metavar="DIR", type=click.Path(readable=False), callback=as_path)
@click.option("--name", metavar="NAME", help="The project's name. Default: that of the folder.")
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
    """Start a kernel workspace in DIR. No file is ever overwritten."""
    project = draft_project(folder, name, builder_url)
    if not dry_run:
        write_project(project)
    if output.as_json:
        output.print_json(
            {
                "workspace": {"kind": "kernels", "path": str(folder.resolve())},
                "name": project.name,
                "builder_url": project.builder_url,
                "files": list(project.files),
            }
        )
        return
    verb = "Would start" if dry_run else "Started"
    output.results.print(f"{verb} {project.name} in {folder}", style="bold")
    for file in project.files:
        output.results.print(f"  {file}")
    if not dry_run:
        _print_next_steps(output.results, project)


def _print_next_steps(console: Console, project: NewProject) -> None:
    console.print("Next", style="bold")
    if project.folder != Path.cwd():
        console.print(f"  cd {shlex.quote(str(project.folder))}")
    console.print("  jaxlib-builder build --wheels=jaxlib,jax-cuda-plugin")
    console.print("  pip install dist/*.whl pytest && pytest")
    if not project.builder_url:
        console.print(
            "jaxlib-builder is not on PyPI. Before others build this project, say where it is:\n"
            "see the comments in pyproject.toml and .github/workflows/wheels.yml."
        )
