"""Refuses a doomed build before anything is downloaded or compiled, naming every problem."""

from collections.abc import Sequence

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.plan import Plan
from jaxlib_builder.preflight import cuda, machine, paths
from jaxlib_builder.preflight.check import Check, Request
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings

_CHECKS: tuple[Check, ...] = (
    machine.toolchains_run_here,
    paths.bazel_is_a_program,
    paths.folders_are_writable,
    paths.bazel_can_read_the_paths,
    cuda.toolkit_knows_the_architectures,
    cuda.capabilities_have_an_effect,
)


def preflight(plans: Sequence[Plan], settings: Settings, host: Host, emit: Emit) -> None:
    problems = [problem for plan in plans for problem in plan.problems]
    for check in () if settings.skip_checks else _CHECKS:
        problems += (found for plan in plans for found in check(Request(plan, settings, host)))
    for note in dict.fromkeys(note for plan in plans for note in plan.notes):
        emit(Notice(note))
    errors = []
    for problem in dict.fromkeys(problems):
        if problem.is_warning:
            emit(Notice(f"{problem.message} {problem.advice}", is_warning=True))
        else:
            errors.append(problem)
    if errors:
        raise RefusedError(
            "\n".join(problem.message for problem in errors),
            "\n".join(problem.advice for problem in errors),
        )
