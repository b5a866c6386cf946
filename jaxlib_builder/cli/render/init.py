"""What `init` prints, for people and as JSON."""

import shlex
import textwrap
from pathlib import Path

from rich.console import Console

from jaxlib_builder.cli.render.output import Output, workspace_json
from jaxlib_builder.scaffold import Draft
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB


def show(output: Output, draft: Draft, *, dry_run: bool) -> None:
    if output.as_json:
        left = [{"message": each.message, "advice": each.advice} for each in draft.left_to_do]
        fields: dict[str, object] = {
            "name": draft.name,
            "builder_url": draft.builder_url,
            "adopted": draft.is_adopted,
            "files": list(draft.files),
            "extended": list(draft.extended),
            "left_to_do": left,
        }
        output.print_json(workspace_json("kernels", draft.folder.resolve()) | fields)
        return
    _print_files(output.results, draft, dry_run)
    if draft.left_to_do:
        output.results.print("Left to do", style="bold")
    for each in draft.left_to_do:
        output.results.print(f"  - {each.message}")
        output.results.print(textwrap.indent(each.advice, "    "))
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
