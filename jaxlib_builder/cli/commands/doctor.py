"""`jaxlib-builder doctor`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from jaxlib_builder.bazel.version import read_bazel_pin
from jaxlib_builder.cli.flags import JaxStyleCommand, output_options, workspace_option
from jaxlib_builder.cli.render.doctor import print_diagnosis
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.render.toolchains import describe
from jaxlib_builder.cli.settings import read_settings, setting_flags
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import Plan, toolchains_of
from jaxlib_builder.preflight import PLANNING, examine, notes_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import shown_settings
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.git import revision_of
from jaxlib_builder.system.limits import Limits
from jaxlib_builder.workspaces import Workspace, find_workspace
from jaxlib_builder.workspaces.matrix import plan_matrix


@click.command(cls=JaxStyleCommand, params=setting_flags())
@workspace_option
@output_options
@click.pass_context
def doctor(ctx: click.Context, /, workspace: Path, **_: object) -> None:
    """Run every preflight check; show the toolchains and settings.

    It takes the flags of `build`, and writes and downloads nothing.
    """
    output, host = ctx.ensure_object(Output), Host.current()
    diagnosis = _diagnose(ctx, workspace, host)
    report = _as_json(diagnosis, host)
    if output.as_json:
        output.print_json(report)
    else:
        print_diagnosis(output.results, report, verbose=output.verbose)
    if not report["ok"]:
        ctx.exit(RefusedError.exit_status)


@dataclass
class _Diagnosis:
    settings: Settings = field(default_factory=Settings)
    plans: tuple[Plan, ...] = ()
    checks: dict[str, list[Problem]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _diagnose(ctx: click.Context, folder: Path, host: Host) -> _Diagnosis:
    """Goes as far as it can: a step that is refused leaves the next one the defaults."""
    diagnosis, refusals = _Diagnosis(), []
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


def _as_json(diagnosis: _Diagnosis, host: Host) -> dict[str, Any]:
    settings, limits = diagnosis.settings, Limits.current()
    errors = [p.message for found in diagnosis.checks.values() for p in found if not p.is_warning]
    return {
        "ok": not errors,
        **({"error": "\n".join(errors)} if errors else {}),
        **(_choices_of(diagnosis.plans[0]) if diagnosis.plans else {}),
        "host": {
            "system": host.system,
            "machine": host.machine,
            "glibc": host.glibc_version,
            "cache_dir": str(host.cache_dir),
            "cpu_limit": limits.cpus,
            "memory_limit": limits.memory,
        },
        "toolchains": describe(Store(host), toolchains_of(diagnosis.plans)),
        "settings": {
            name: {"value": value, "source": settings.source_of(name)}
            for name, value in shown_settings(settings).items()
        },
        "notes": diagnosis.notes,
        "checks": [_check_as_json(name, found) for name, found in diagnosis.checks.items()],
    }


def _choices_of(plan: Plan) -> dict[str, Any]:
    """What the plan will build with. A part that it does not use is left out."""
    choices: dict[str, Any] = {
        "workspace": {"kind": plan.workspace_kind, "path": str(plan.workspace)},
        "bazel": {"path": plan.launcher[0], "pinned": read_bazel_pin(plan.workspace)},
    }
    if clang := plan.clang:
        choices["clang"] = {"major": clang.major, "path": _text(clang.path)}
    if cuda := plan.cuda:
        choices["cuda"] = {
            "version": cuda.version,
            "capabilities": [str(each) for each in cuda.capabilities],
            "compiler": cuda.device_compiler,
            "path": _text(cuda.local_toolkit),
        }
    if rocm := plan.rocm:
        choices["rocm"] = {
            "version": rocm.version,
            "targets": list(rocm.targets),
            "path": _text(rocm.path),
        }
    if plan.workspace_kind == "jax":
        choices["xla"] = {
            "pinned": plan.xla_revision,
            "path": _text(plan.local_xla),
            "revision": plan.local_xla and revision_of(plan.local_xla),
        }
    return choices


def _check_as_json(name: str, found: list[Problem]) -> dict[str, Any]:
    problems = [
        {
            "severity": "warning" if p.is_warning else "error",
            "message": p.message,
            "advice": p.advice,
        }
        for p in found
    ]
    severities = {problem["severity"] for problem in problems}
    status = next((each for each in ("error", "warning") if each in severities), "ok")
    return {"check": name, "status": status, "problems": problems}


def _text(path: Path | None) -> str | None:
    return str(path) if path else None
