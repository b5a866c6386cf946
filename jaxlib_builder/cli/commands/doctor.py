"""`jaxlib-builder doctor`."""

from dataclasses import replace
from pathlib import Path

import click

from jaxlib_builder.cli.flags import ReportingCommand, workspace_option
from jaxlib_builder.cli.render import doctor as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.preflight import PLANNING, examine, notes_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.workspaces import Workspace, find_workspace
from jaxlib_builder.workspaces.matrix import plan_matrix


@click.command(cls=ReportingCommand, params=setting_flags())
@workspace_option
@click.pass_context
def doctor(ctx: click.Context, /, workspace: Path, **_: object) -> None:
    """Run every preflight check; show the toolchains and settings.

    It takes the flags of `build`, and writes and downloads nothing.
    """
    output, host = ctx.ensure_object(Output), Host.current()
    diagnosis = _diagnose(ctx, workspace, host)
    render.show(output, diagnosis, host)
    if diagnosis.errors:
        ctx.exit(RefusedError.exit_status)


def _diagnose(ctx: click.Context, folder: Path, host: Host) -> render.Diagnosis:
    """Plans and checks as far as possible. After a refusal, it goes on with default settings."""
    diagnosis, refusals = render.Diagnosis(), []
    workspace: Workspace | None = None
    try:
        workspace = find_workspace(folder)
    except RefusedError as error:
        refusals.append(error)
    try:
        diagnosis.settings = read_settings(ctx, workspace.root if workspace else None)
    except RefusedError as error:
        refusals.append(error)
    attempts = [replace(diagnosis.settings, skip_checks=False), Settings()]
    while workspace and attempts and not diagnosis.plans:
        settings = attempts.pop(0)
        try:
            diagnosis.plans = plan_matrix(workspace, settings, host)
        except RefusedError as error:
            refusals.append(error)
    if diagnosis.plans:
        diagnosis.checks = examine(diagnosis.plans, settings, host)
        diagnosis.notes = notes_of(diagnosis.plans)
        if refusals:
            diagnosis.notes.append("The checks and toolchains are those of the default settings.")
    problems = dict.fromkeys(error.problem for error in refusals)
    diagnosis.checks[PLANNING] = [*problems, *diagnosis.checks.get(PLANNING, [])]
    return diagnosis
