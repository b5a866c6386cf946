"""`jaxlib-builder release`."""

from collections.abc import Sequence
from pathlib import Path

import click

from jaxlib_builder.cli.flags import ReportingCommand, workspace_option
from jaxlib_builder.cli.render import release as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_sources, setting_flags
from jaxlib_builder.output.swap import settle_stopped_swaps
from jaxlib_builder.release.folder import ReleaseFolder
from jaxlib_builder.release.job import Release, merge
from jaxlib_builder.release.matrix import read_matrix
from jaxlib_builder.release.policy import Checker, refuse_missing_pythons
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.layers import KNOWN
from jaxlib_builder.targets.lists import split_list
from jaxlib_builder.workspaces import find_workspace

# A release is made of wheels, and they are always verified.
_SETTINGS = [name for name in KNOWN if name not in ("editable", "no_verify", "pytest_options")]


@click.command(cls=ReportingCommand, params=setting_flags(*_SETTINGS))
@workspace_option
@click.option("--list", "is_listing", is_flag=True, help="Show the matrix's cells; build nothing.")
@click.option("--only", multiple=True, metavar="CELLS", help="Build these cells, by name or glob.")
@click.option(
    "--merge",
    "parts",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Join the folders that --only wrote, in or below DIR; build nothing. Repeatable.",
)
@click.option("--no_smoke", is_flag=True, help="Do not install and import each set.")
@click.option(
    "--force", is_flag=True, help="Replace a final version in the folder, and files changed there."
)
@click.option("--dry_run", is_flag=True, help="Check and show each cell's plan; write nothing.")
@click.pass_context
def release(
    ctx: click.Context,
    /,
    workspace: Path,
    is_listing: bool,
    only: Sequence[str],
    parts: Sequence[Path],
    no_smoke: bool,
    force: bool,
    dry_run: bool,
    **_: object,
) -> None:
    """Build a matrix of wheels into one folder, ready to upload.

    The folder is dist/release unless --output_path names another. Nothing is uploaded.
    """
    if parts and (is_listing or only or dry_run):
        raise click.UsageError("--merge does not go with --list, --only or --dry_run.", ctx)
    output, host, found = ctx.ensure_object(Output), Host.current(), find_workspace(workspace)
    sources = read_sources(ctx, found.root)
    settings = sources.release_settings()
    folder = ReleaseFolder(settings.output_path or found.root / "dist" / "release", force)
    with output.progress(timestamps=settings.detailed_timestamped_log) as emit:
        writes = not (is_listing or dry_run)
        checker = Checker(host, emit, smokes=writes and not no_smoke, offline=settings.offline)
        if writes:
            settle_stopped_swaps(folder.path)
        if parts:
            released = merge(parts, folder, checker, emit)
        else:
            matrix = read_matrix(found, sources, host)
            cells = matrix.select(split_list(",".join(only)) or only)
            if is_listing:
                render.show_cells(output, matrix, cells)
                return
            folder.refuse_obstacles()
            job = Release(found, matrix, cells, host, emit)
            job.refuse_obstacles(folder)
            if not (no_smoke or settings.offline):
                refuse_missing_pythons(cells, host)
            if dry_run:
                render.show_plans(output, job, host)
                return
            released = job.run(folder, checker)
    render.show_released(output, released)
