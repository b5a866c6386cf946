"""The steps of `test`: compile_commands.json, the cc_tests, the wheels, and then pytest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jaxlib_builder.bazel.compile_commands import COMPILE_COMMANDS
from jaxlib_builder.errors import BuilderError, InterruptedRunError, RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.pipeline.build import ConfiguredBazel, Outcome, Pipeline
from jaxlib_builder.pipeline.cc_tests import NOT_RUN, find_cc_tests, run_cc_tests
from jaxlib_builder.pipeline.compile_commands import refresh_compile_commands
from jaxlib_builder.pipeline.emulation import find_emulator
from jaxlib_builder.pipeline.testing.environment import KeptEnvironment
from jaxlib_builder.pipeline.testing.pytest_run import PytestRun, run_pytest
from jaxlib_builder.pipeline.testing.requirements import Requirements
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB
from jaxlib_builder.store.store import Store
from jaxlib_builder.verify.emulator import obstacle_to_running
from jaxlib_builder.workspaces.kernels import KernelWorkspace

_ACCEPTED_STATUSES = ("passed", "skipped", "flaky", NOT_RUN)


@dataclass(frozen=True)
class Request:
    workspace: KernelWorkspace
    settings: Settings
    oldest_jax: bool
    pytest_arguments: Sequence[str]


@dataclass(frozen=True)
class Results:
    """What `test` found: a status for each cc_test label, and a pytest run for each Python."""

    plans: Sequence[Plan]
    outcome: Outcome
    cc_tests: dict[str, str]
    runs: list[PytestRun]

    @property
    def failure(self) -> BuilderError | None:
        if messages := list(self._failure_messages()):
            reports = (text for run in self.runs for text in run.sanitizer_reports)
            advice = "Mend the cause above and run again; finished work is kept."
            return BuilderError("\n".join(messages), advice, details="\n".join(reports))
        if all(run.found_nothing for run in self.runs) and "passed" not in self.cc_tests.values():
            advice = "Add a test_*.py file or a cc_test, or check what pytest is told to select."
            return BuilderError("No test ran.", advice)
        return None

    def _failure_messages(self) -> Iterator[str]:
        for label, status in self.cc_tests.items():
            if status not in _ACCEPTED_STATUSES:
                yield f"The cc_test {label} did not pass ({status})."
        for run in self.runs:
            if run.sanitizer_reports:
                yield f"A sanitizer found an error on {run.environment}."
            elif run.status and not run.found_nothing:
                yield f"pytest failed on {run.environment} ({run.ending})."


def build_and_test(request: Request, host: Host, emit: Emit) -> Results:
    """Builds the wheels and runs every test. A failed test is in the results, and is not raised."""
    workspace, project = request.workspace, request.workspace.project
    pipeline = Pipeline(workspace, _with_main_wheel(request), host, emit)
    cross = pipeline.plans[0].cross_target
    if cross and (obstacle := obstacle_to_running([f"linux_{cross.machine}"], host)):
        raise RefusedError(f"No test ran, because {obstacle.message}.", obstacle.advice)
    requirements = Requirements.of(project, oldest_jax=request.oldest_jax)
    offline = request.settings.offline
    environments = [
        KeptEnvironment(plan, requirements, host, emit, offline=offline) for plan in pipeline.plans
    ]
    for environment in environments:
        environment.refuse_if_missing_offline()

    with pipeline.bazel() as bazel:
        labels = find_cc_tests(bazel, project)
        _refresh_for_clangd(bazel, labels, workspace, emit)
        emulator = find_emulator(Store(host, offline), emit) if cross and labels else None
        cc_tests = run_cc_tests(bazel, labels, emit, emulator)
    outcome, runs = pipeline.build(), []
    for plan, environment in zip(pipeline.plans, environments, strict=True):
        names = outcome.by_python[plan.python_version]
        wheels = [wheel.path for wheel in outcome.wheels if wheel.path.name in names]
        with environment.with_wheels(wheels) as ready:
            toolchains = {lock.name: Store(host).path_of(lock) for lock in plan.toolchains}
            runs.append(run_pytest(ready, project, request.pytest_arguments, toolchains, emit))
    return Results(pipeline.plans, outcome, cc_tests, runs)


def _with_main_wheel(request: Request) -> Settings:
    """Adds the project's main wheel, or pip would look in an index for what plugins require."""
    if JAXLIB not in request.workspace.targets:
        raise RefusedError(
            "This workspace builds only plugins, so there is no package to test.",
            f"Name the project's own wheel with wheels.{JAXLIB} in pyproject.toml.",
        )
    wheels = tuple(dict.fromkeys((JAXLIB, *request.settings.wheels)))
    return replace(request.settings, wheels=wheels, editable=False)


def _refresh_for_clangd(
    bazel: ConfiguredBazel, tests: Sequence[str], workspace: KernelWorkspace, emit: Emit
) -> None:
    """Updates compile_commands.json. A failure is only a notice: later steps report its cause."""
    try:
        sources = refresh_compile_commands(bazel, tests, emit)
    except InterruptedRunError:
        raise
    except RefusedError as error:
        emit(Notice(f"{error.message} {error.advice}"))
        return
    except BuilderError:
        emit(Notice(f"{COMPILE_COMMANDS} could not be brought up to date.", is_warning=True))
        return
    has_cuda = CUDA_PLUGIN in workspace.targets and not bazel.plan.cuda
    lacks_cuda = has_cuda and not any(source.suffix == ".cu" for source in sources)
    if lacks_cuda and any(name.endswith(".cu") for name in workspace.project.files):
        emit(Notice("For clangd to read the .cu files, run `jaxlib-builder compile_commands`."))
