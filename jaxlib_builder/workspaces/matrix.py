"""One plan for each Python, with what is the same in every kind of workspace."""

from collections.abc import Iterator
from dataclasses import replace

from jaxlib_builder import editable
from jaxlib_builder.bazel.caches import CachedBuild, cache_options
from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import Plan
from jaxlib_builder.preflight.limits import jobs_to_pass
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.installed_rules import with_installed_rules
from jaxlib_builder.workspaces.system_libraries import with_staged_libraries


def plan_matrix(workspace: Workspace, settings: Settings, host: Host) -> tuple[Plan, ...]:
    plans = (
        with_installed_rules(workspace.plan(replace(settings, python_version=python), host), host)
        for python in settings.python_versions(host.python_version)
    )
    plans = (with_staged_libraries(plan, host) for plan in plans)
    return tuple(
        replace(
            plan,
            options=plan.options.preceded_by(_scheduling(plan, settings, host)),
            problems=(*plan.problems, *_problems(plan, settings, host)),
        )
        for plan in plans
    )


def _scheduling(plan: Plan, settings: Settings, host: Host) -> list[str]:
    """The options that decide how actions are run, and change none."""
    local_clang = plan.clang.path if plan.clang else None
    is_jax = plan.workspace_kind == "jax"
    build = CachedBuild(plan.workspace, is_jax, plan.options.shared, local_clang)
    count = jobs_to_pass(settings, plan.workspace_kind)
    jobs = [f"--jobs={count}"] if count else []
    return [*jobs, *cache_options(build, settings, host)]


def _problems(plan: Plan, settings: Settings, host: Host) -> Iterator[Problem]:
    yield from _compiler_flag_problems(settings)
    for name in filter(None, (wheel.editable_folder for wheel in plan.wheels)):
        yield from editable.obstacles(plan.output_dir / name)
    if settings.editable and len(settings.python_versions(host.python_version)) > 1:
        yield Problem(
            "An editable folder serves one Python, and --python_version names several.",
            "Build for one at a time, each with its own --output_path.",
        )
    python = last_value(settings.bazel_options, "repo_env=HERMETIC_PYTHON_VERSION")
    if python not in (None, plan.python_version):
        yield Problem(
            f"--bazel_options sets Python {python}, and the build is for {plan.python_version}.",
            f"Pass --python_version={python} in place of that option.",
        )


def _compiler_flag_problems(settings: Settings) -> Iterator[Problem]:
    if (settings.use_clang or "").lower() in ("false", "0", "no"):
        yield Problem(
            f"--use_clang={settings.use_clang} asks for gcc, and the build needs clang.",
            "Leave out --use_clang and --gcc_path. To choose a clang, pass --clang_path.",
        )
        return
    if settings.use_clang:
        message = "--use_clang is deprecated: clang is the only compiler."
        yield Problem(message, "Leave it out.", is_warning=True)
    if settings.gcc_path:
        message = "--gcc_path is deprecated and ignored: the build needs clang."
        yield Problem(message, "To choose a clang, pass --clang_path.", is_warning=True)
