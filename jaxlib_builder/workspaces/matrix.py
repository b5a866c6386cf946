"""One plan for each Python, with what is the same in every kind of workspace."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlib_builder import editable
from jaxlib_builder.bazel.caches import CachedBuild, cache_options
from jaxlib_builder.bazel.options import RC_FILE, last_value
from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import Plan
from jaxlib_builder.preflight.limits import jobs_to_pass
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import without_secrets
from jaxlib_builder.settings.values import as_switch
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.installed_rules import with_installed_rules
from jaxlib_builder.workspaces.system_libraries import with_staged_libraries

_HOLDS_ANOTHER = re.compile(r"\s--\w")


def plan_matrix(workspace: Workspace, settings: Settings, host: Host) -> tuple[Plan, ...]:
    plans = (
        with_installed_rules(workspace.plan(replace(settings, python_version=python), host), host)
        for python in settings.python_versions(host.python_version)
    )
    plans = (_reading_our_rc_file(with_staged_libraries(plan, host)) for plan in plans)
    return tuple(_completed(plan, settings, host) for plan in plans)


def _completed(plan: Plan, settings: Settings, host: Host) -> Plan:
    options, problems = plan.options, [*plan.problems, *_problems(plan, settings, host)]
    try:
        options = options.preceded_by(_scheduling(plan, settings, host))
    except RefusedError as error:
        problems.append(Problem(error.message, error.advice))
    return replace(plan, options=options, problems=tuple(problems))


def _reading_our_rc_file(plan: Plan) -> Plan:
    """Where no rc file imports it, Bazel would build without any of the options."""
    names = [word.partition("=")[2] for word in plan.launcher if word.startswith("--bazelrc=")]
    names += [".bazelrc"] * ("--noworkspace_rc" not in plan.launcher)
    if plan.workspace_kind != "jax" or RcFiles(plan.workspace, *names).after_ours is not None:
        return plan
    return replace(plan, launcher=(*plan.launcher, f"--bazelrc={plan.workspace / RC_FILE}"))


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
    if "--ignore_all_rc_files" in settings.bazel_startup_options:
        yield Problem(
            f"--ignore_all_rc_files would hide this build's options, which are in {RC_FILE}.",
            "Pass --nohome_rc and --nosystem_rc in its place.",
        )
    for option in filter(_HOLDS_ANOTHER.search, settings.bazel_options):
        yield Problem(
            f"{without_secrets(option)!r} goes to Bazel as one option: no shell splits it.",
            "If it is several, give each its own --bazel_options.",
            is_warning=True,
        )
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
    if settings.use_clang and as_switch(settings.use_clang) is False:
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
