"""Refuses a doomed build before anything is downloaded or compiled, naming every problem."""

from collections.abc import Sequence

from jaxlib_builder.errors import Problem, ProblemsError, RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.plan import Plan
from jaxlib_builder.preflight import flags, gpus, machine, programs, storage
from jaxlib_builder.preflight.check import Check, Request
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings

PLANNING = "request_can_be_planned"

# Those for every kind of workspace. `doctor` shows each by its function's name.
_CHECKS: tuple[Check, ...] = (
    flags.version_stamp_is_valid,
    flags.versions_are_well_formed,
    flags.flags_have_an_effect,
    flags.no_rc_file_overrides_the_flags,
    machine.toolchains_run_here,
    machine.toolchains_are_at_hand,
    machine.memory_suffices,
    programs.bazel_fits_the_workspace,
    programs.clang_works,
    machine.folders_are_writable,
    machine.bazel_can_read_the_paths,
    machine.files_have_no_byte_order_mark,
    storage.disk_has_room,
    storage.file_system_suits_bazel,
    gpus.cuda_knows_the_architectures,
    gpus.clang_suits_cuda,
)


def examine(plans: Sequence[Plan], settings: Settings, host: Host) -> dict[str, list[Problem]]:
    """Returns the problems that planning and each check found, by the check's name, each once."""
    found = {PLANNING: list(dict.fromkeys(problem for plan in plans for problem in plan.problems))}
    request = Request(tuple(plans), settings, host)
    for check in () if settings.skip_checks else (*_CHECKS, *request.plan.kind.checks):
        problems = dict.fromkeys(_problems_of(check, request))
        new = [each for each in problems if each not in found[PLANNING]]
        # A workspace adds to a common check by giving its own the same name.
        found.setdefault(check.__name__, []).extend(new)
    return found


def preflight(plans: Sequence[Plan], settings: Settings, host: Host, emit: Emit) -> None:
    """Shows the plans' notes and warnings, and raises all of their errors together."""
    found = examine(plans, settings, host)
    problems = [each for of_check in found.values() for each in of_check]
    for note in notes_of(plans):
        emit(Notice(note))
    for problem in problems:
        if problem.is_warning:
            emit(Notice(f"{problem.message} {problem.advice}", is_warning=True))
    if errors := [problem for problem in problems if not problem.is_warning]:
        raise ProblemsError(errors)


def notes_of(plans: Sequence[Plan]) -> list[str]:
    return list(dict.fromkeys(note for plan in plans for note in plan.notes))


def _problems_of(check: Check, request: Request) -> list[Problem]:
    """Runs one check. If it cannot finish, that is its problem, and the others still run."""
    try:
        return list(check(request))
    except RefusedError as error:
        return [error.problem]
    except OSError as error:
        message = f"The check {check.__name__} could not finish: {error}."
        return [Problem(message, "Check that path and its permissions.", is_warning=True)]
