"""`jaxlib-builder build`."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from jaxlib_builder.accelerators.cuda import DEFAULT_CAPABILITIES
from jaxlib_builder.cli import report
from jaxlib_builder.cli.flags import JaxStyleCommand, as_path, workspace_option
from jaxlib_builder.cli.output import Output
from jaxlib_builder.pipeline import Pipeline
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import CpuFeatures, Settings
from jaxlib_builder.settings.selectors import parse_selectors
from jaxlib_builder.workspaces import find_workspace


def _as_program(ctx: click.Context, option: click.Parameter, text: str | None) -> Path | None:
    return as_path(ctx, option, text and (shutil.which(text) or text))


_READERS: dict[str, Callable[[Any], object]] = {
    "wheels": parse_selectors,
    "output_path": Path.resolve,
    # Scripts pass an empty option where they have none to give.
    "bazel_options": lambda options: tuple(filter(None, options)),
    "bazel_startup_options": lambda options: tuple(filter(None, options)),
}


@click.command(cls=JaxStyleCommand)
@click.option(
    "--wheels",
    metavar="A,B",
    help="The wheels to build together: jaxlib, jax-cuda-plugin. Default: jaxlib.",
)
@click.option(
    "--python_version", metavar="X.Y", help="The Python to build for. Default: the running one."
)
@click.option(
    "--target_cpu_features",
    type=click.Choice(get_args(CpuFeatures)),
    help="release: AVX. native: all that this CPU has. default: any x86_64. Default: release.",
)
@click.option(
    "--cuda_compute_capabilities",
    metavar="LIST",
    help=f"sm_N for machine code, compute_N for that and PTX. Default: {DEFAULT_CAPABILITIES}.",
)
@click.option(
    "--output_path",
    metavar="DIR",
    callback=as_path,
    help="Where the wheels go. Default: dist in the workspace.",
)
@workspace_option
@click.option(
    "--bazel_path",
    metavar="FILE",
    callback=_as_program,
    help="A Bazel to use in place of the locked one.",
)
@click.option(
    "--bazel_options", metavar="OPTION", multiple=True, help="One more Bazel option. Repeatable."
)
@click.option(
    "--bazel_startup_options",
    metavar="OPTION",
    multiple=True,
    help="One more Bazel startup option. Repeatable.",
)
@click.option("--dry_run", is_flag=True, help="Show the plan; write and download nothing.")
@click.option("--configure_only", is_flag=True, help="Fetch toolchains and write the rc file.")
@click.option("--json", is_flag=True, expose_value=False, help="Print one JSON object.")
@click.option("--verbose", is_flag=True, expose_value=False, help="Show commands and their output.")
@click.pass_context
def build(
    ctx: click.Context, /, workspace: Path, dry_run: bool, configure_only: bool, **flags: Any
) -> None:
    """Build wheels, verify them and publish them."""
    output, host = ctx.ensure_object(Output), Host.current()
    with output.progress() as emit:
        pipeline = Pipeline(find_workspace(workspace), _settings(ctx, flags), host, emit)
        outcome = None
        if configure_only and not dry_run:
            pipeline.configure()
        elif not dry_run:
            outcome = pipeline.build()

    if output.as_json:
        output.print_json(report.as_json(pipeline.plan, outcome))
    elif outcome:
        report.print_outcome(output.results, outcome)
    else:
        report.print_plan(output.results, pipeline.plan, host, is_written=not dry_run)


def _settings(ctx: click.Context, flags: dict[str, Any]) -> Settings:
    given: dict[str, Any] = {
        name: _READERS[name](value) if name in _READERS else value
        for name, value in flags.items()
        if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    return Settings(**given, sources=dict.fromkeys(given, "flag"))
