"""One plan for each Python, with what is the same in every kind of workspace."""

from dataclasses import replace

from jaxlib_builder.bazel.cache.options import CachedBuild, cache_options
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.sanitizers import options_in_effect
from jaxlib_builder.bazel.startup import rc_files_read
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.system.limits import Limits
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.installed_rules import with_installed_rules
from jaxlib_builder.workspaces.refusals import common_problems
from jaxlib_builder.workspaces.system_libraries import with_staged_libraries


def plan_matrix(workspace: Workspace, settings: Settings, host: Host) -> tuple[Plan, ...]:
    problems = []
    try:
        settings = Stamp.of(settings, workspace.root).fixed_in(settings)
    except RefusedError as error:
        settings, problems = replace(settings, wheel_type=None), [error.problem]
    plans = (
        workspace.plan(replace(settings, python_version=python), host)
        for python in settings.python_versions(host.python_version)
    )
    return tuple(_completed(plan, settings, host, problems) for plan in plans)


def _completed(plan: Plan, settings: Settings, host: Host, earlier: list[Problem]) -> Plan:
    plan = with_installed_rules(plan, host)
    plan = with_staged_libraries(plan, host)
    plan = _reading_our_rc_file(plan, host)
    options = plan.options
    problems = [*earlier, *plan.problems, *common_problems(plan, settings, host)]
    try:
        options = options.preceded_by(_scheduling(plan, settings, host))
    except RefusedError as error:
        problems.append(error.problem)
    return replace(plan, options=options, problems=tuple(problems))


def _reading_our_rc_file(plan: Plan, host: Host) -> Plan:
    """Where no rc file imports it, Bazel would build without any of the options."""
    names = rc_files_read(plan.launcher, host.environment)
    if plan.workspace_kind != "jax" or RcFiles(plan.workspace, *names).imports_ours:
        return plan
    return replace(plan, launcher=(*plan.launcher, f"--bazelrc={plan.workspace / RC_FILE}"))


def _scheduling(plan: Plan, settings: Settings, host: Host) -> list[str]:
    """The options that decide how actions are run, and which cached results they may use."""
    local_clang = plan.clang.path if plan.clang else None
    is_jax = plan.workspace_kind == "jax"
    options = list(plan.options.shared)
    if is_jax:  # Our own rules have already put the CPU in the key if an rc file says `native`.
        options += options_in_effect(plan.workspace, plan.launcher, options, host.environment)
    build = CachedBuild(plan.workspace, is_jax, options, local_clang)
    count = _jobs_to_pass(settings, plan.workspace_kind)
    jobs = [f"--jobs={count}"] if count else []
    return [*jobs, *cache_options(build, settings, host)]


def _jobs_to_pass(settings: Settings, workspace_kind: str) -> int | None:
    """The value for Bazel's --jobs, or None to leave the choice to Bazel and --bazel_options."""
    if settings.jobs:
        return settings.jobs
    theirs = ("--jobs", "-j", "--remote_executor", "--config=rbe")
    if settings.remote_executor or any(o.startswith(theirs) for o in settings.bazel_options):
        return None
    return Limits.current().jobs(workspace_kind)
