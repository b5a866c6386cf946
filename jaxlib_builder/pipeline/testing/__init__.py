"""The steps of `test`: compile_commands.json, the cc_tests, the wheels, and then pytest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jaxlib_builder.bazel.compile_commands import COMPILE_COMMANDS
from jaxlib_builder.errors import BuilderError, InterruptedRunError, RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.pipeline.build import ConfiguredBazel, Outcome, Pipeline
from jaxlib_builder.pipeline.cc_tests import find_cc_tests, run_cc_tests
from jaxlib_builder.pipeline.compile_commands import refresh_compile_commands
from jaxlib_builder.pipeline.testing.environment import KeptEnvironment
from jaxlib_builder.pipeline.testing.pytest_run import PytestRun, run_pytest
from jaxlib_builder.pipeline.testing.requirements import Requirements
from jaxlib_builder.pipeline.testing.sanitizer_runtime import SanitizerRuntime
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAXLIB
from jaxlib_builder.workspaces.kernels import KernelWorkspace

_FINE = ("passed", "skipped", "flaky")


@dataclass(frozen=True)
class Request:
    workspace: KernelWorkspace
    settings: Settings
    oldest_jax: bool
    pytest_arguments: Sequence[str]


@dataclass(frozen=True)
class Results:
    """`cc_tests` has a status for each label, and `runs` one run for each Python."""

    plans: Sequence[Plan]
    outcome: Outcome
    cc_tests: dict[str, str]
    runs: list[PytestRun]

    @property
    def failure(self) -> BuilderError | None:
        if faults := list(self._faults()):
            reports = (text for run in self.runs for text in run.sanitizer_reports)
            advice = "Mend the cause above and run again; finished work is kept."
            return BuilderError("\n".join(faults), advice, details="\n".join(reports))
        if all(run.found_nothing for run in self.runs) and "passed" not in self.cc_tests.values():
            advice = "Add a test_*.py file or a cc_test, or check what pytest is told to select."
            return BuilderError("No test ran.", advice)
        return None

    def _faults(self) -> Iterator[str]:
        for label, status in self.cc_tests.items():
            if status not in _FINE:
                yield f"The cc_test {label} did not pass ({status})."
        for run in self.runs:
            if run.sanitizer_reports:
                yield f"A sanitizer found an error on {run.environment}."
            elif run.status and not run.found_nothing:
                yield f"pytest failed on {run.environment} ({run.ending})."


def build_and_test(request: Request, host: Host, emit: Emit) -> Results:
    """A test that fails is in the results, and stops no other. Any other failure is raised."""
    workspace, project = request.workspace, request.workspace.project
    pipeline = Pipeline(workspace, _with_own_wheel(request), host, emit)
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
        cc_tests = run_cc_tests(bazel, labels, emit)
    outcome, runs = pipeline.build(), []
    for plan, environment in zip(pipeline.plans, environments, strict=True):
        names = outcome.by_python[plan.python_version]
        wheels = [wheel.path for wheel in outcome.wheels if wheel.path.name in names]
        with environment.holding(wheels) as ready:
            runtime = SanitizerRuntime.of(plan, host)
            runs.append(run_pytest(ready, project, request.pytest_arguments, runtime, emit))
    return Results(pipeline.plans, outcome, cc_tests, runs)


def _with_own_wheel(request: Request) -> Settings:
    """A plugin requires it, and pip would otherwise look for a namesake in an index."""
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
    """It is no reason to stop: a fault in a BUILD file is reported by the steps that follow."""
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
