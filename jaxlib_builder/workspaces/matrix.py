"""Makes one plan for each Python, and adds what is the same in every kind of workspace."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlib_builder.bazel.cache.options import cache_options
from jaxlib_builder.bazel.options import RC_FILE, last_value
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.output import editable
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.settings.values import as_switch
from jaxlib_builder.system.limits import Limits
from jaxlib_builder.system.secrets import without_secrets
from jaxlib_builder.workspaces import Workspace

_HOLDS_ANOTHER = re.compile(r"\s--\w")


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
    return tuple(_completed(plan, workspace, settings, host, problems) for plan in plans)


def _completed(
    plan: Plan, workspace: Workspace, settings: Settings, host: Host, earlier: list[Problem]
) -> Plan:
    """Adds the options that decide how actions are run and cached, and the common problems."""
    options = plan.options
    problems = [*earlier, *plan.problems, *_common_problems(plan, settings, host)]
    jobs = [f"--jobs={count}"] if (count := _jobs_to_pass(settings, plan)) else []
    try:
        caches = cache_options(workspace.cached_build(plan, settings, host), settings, host)
        options = options.preceded_by([*jobs, *caches])
    except RefusedError as error:
        problems.append(error.problem)
    return replace(plan, options=options, problems=tuple(problems))


def _jobs_to_pass(settings: Settings, plan: Plan) -> int | None:
    """Returns the value for --jobs, or None to leave the choice to Bazel and --bazel_options."""
    if settings.jobs:
        return settings.jobs
    theirs = ("--jobs", "-j", "--remote_executor", "--config=rbe")
    if settings.remote_executor or any(o.startswith(theirs) for o in settings.bazel_options):
        return None
    return Limits.current().jobs_that_fit(plan.kind.memory_per_job)


def _common_problems(plan: Plan, settings: Settings, host: Host) -> Iterator[Problem]:
    yield from _compiler_flag_problems(settings)
    if "--ignore_all_rc_files" in settings.bazel_startup_options:
        yield Problem(
            f"--ignore_all_rc_files would hide this build's options, which are in {RC_FILE}.",
            "Pass --nohome_rc and --nosystem_rc in its place.",
        )
    is_doubtful = plan.kind.own_script_splits_options and not settings.skip_checks
    for option in filter(_HOLDS_ANOTHER.search, settings.bazel_options):
        yield Problem(
            f"{without_secrets(option)!r} goes to Bazel as one option: no shell splits it.",
            "If it is several, give each its own --bazel_options."
            + " If it is one, pass --skip_checks." * is_doubtful,
            is_warning=not is_doubtful,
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
