"""One plan for each Python, with the options that are the same in every kind of workspace."""

from dataclasses import replace

from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.workspaces import Workspace


def plan_matrix(workspace: Workspace, settings: Settings, host: Host) -> tuple[Plan, ...]:
    return tuple(
        _scheduled(workspace.plan(replace(settings, python_version=python), host), settings)
        for python in settings.python_versions(host.python_version)
    )


def _scheduled(plan: Plan, settings: Settings) -> Plan:
    """Adds the options that decide how actions are run, and change none."""
    jobs = (f"--jobs={settings.jobs}",) if settings.jobs else ()
    return replace(plan, options=plan.options.preceded_by(jobs))
