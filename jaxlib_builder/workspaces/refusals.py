"""What no kind of workspace can do of what was asked."""

import re
from collections.abc import Iterator

from jaxlib_builder.bazel.options import RC_FILE, last_value
from jaxlib_builder.errors import Problem
from jaxlib_builder.output import editable
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import without_secrets
from jaxlib_builder.settings.values import as_switch

_HOLDS_ANOTHER = re.compile(r"\s--\w")


def common_problems(plan: Plan, settings: Settings, host: Host) -> Iterator[Problem]:
    yield from _compiler_flag_problems(settings)
    if "--ignore_all_rc_files" in settings.bazel_startup_options:
        yield Problem(
            f"--ignore_all_rc_files would hide this build's options, which are in {RC_FILE}.",
            "Pass --nohome_rc and --nosystem_rc in its place.",
        )
    # build.py's shell splits it, so a script written for that would get other wheels here.
    is_doubtful = plan.workspace_kind == "jax" and not settings.skip_checks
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
