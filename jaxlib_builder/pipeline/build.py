"""The steps of a build: plan, preflight, provision, Bazel, collect, verify, publish."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from jaxlib_builder.bazel.cache.disk import DiskCache, trim_afterwards
from jaxlib_builder.bazel.failures import BadInvocationError
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.bazel.rc_files import written_options
from jaxlib_builder.bazel.reports import BuildEvents
from jaxlib_builder.bazel.runner import Actions, Built, Runner
from jaxlib_builder.bazel.startup import variables_to_start
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.explain.journal import Journal, describe_changes, loading_log_reader
from jaxlib_builder.output.collect import Collector, empty_tool_outputs
from jaxlib_builder.output.release_folder import is_release_folder
from jaxlib_builder.plan import Plan, state_dir_of, toolchains_of
from jaxlib_builder.preflight import preflight
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.saved import SETTINGS_FILE, save_settings
from jaxlib_builder.store.locks import Lock, host_platform
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.files import locked, restored_on, scratch_folder, write_private
from jaxlib_builder.system.process import Variables
from jaxlib_builder.system.secrets import without_secrets
from jaxlib_builder.targets.python import Python
from jaxlib_builder.workspaces import Workspace, find_workspace
from jaxlib_builder.workspaces.matrix import plan_matrix

if TYPE_CHECKING:
    from jaxlib_builder.output.publish import PublishedWheel


@dataclass(frozen=True)
class Outcome:
    """What a build made and did. `by_python` has the names of each Python's files."""

    wheels: "list[PublishedWheel]"
    actions: Actions
    sdists: list[Path]
    by_python: dict[Python, set[str]] = field(default_factory=dict)


class ConfiguredBazel(NamedTuple):
    """Runs commands other than the plan's own, under the plan's options."""

    plan: Plan
    runner: Runner
    variables: Variables

    def query(self, expression: str) -> list[str]:
        return self.runner.labels_from([*self.plan.launcher, "query", expression], self.variables)

    def run(self, *arguments: str, accepted: Collection[int] = ()) -> BuildEvents:
        return self.runner.events_of([*self.plan.launcher, *arguments], self.variables, accepted)


class Pipeline:
    """One build. Creating it plans and checks the request, and changes nothing."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        host: Host,
        emit: Emit,
        *,
        expects_changes: bool = False,
    ) -> None:
        self.plans = plan_matrix(workspace, settings, host)
        preflight(self.plans, settings, host, emit)
        if not expects_changes:
            _announce_changes(self.plans[-1], emit)
        self._settings, self._host = settings, host
        self._store = Store(host, settings.offline)
        self._state_dir = state_dir_of(workspace.root, host)
        self._disk_cache = DiskCache.of(settings, host, workspace.root)
        self._emit = emit

    def configure(self, *, bazel_only: bool = False) -> None:
        """Leaves the workspace as a build would: set up for the last Python."""
        if not bazel_only:
            self._lock_libraries()
        needed = toolchains_of(self.plans)
        with (
            self._workspace_locked(
                lock for lock in needed if lock.name == "bazel" or not bazel_only
            ),
            self._configured(replace(self.plans[-1], staged=()) if bazel_only else self.plans[-1]),
        ):
            pass

    @contextmanager
    def bazel(self) -> Iterator[ConfiguredBazel]:
        """Locks the workspace and sets it up for the first Python, for other Bazel commands."""
        self._lock_libraries()
        plan = self.plans[0]
        with (
            self._workspace_locked(plan.toolchains),
            self._runner() as runner,
            self._configured(plan),
        ):
            yield ConfiguredBazel(plan, runner, self._variables)

    def fetch(self) -> None:
        """Gets all that `build` would download, so that it then works offline."""
        self._lock_libraries()
        needed = toolchains_of(self.plans)
        for lock in needed:
            self._store.ensure(lock, self._emit, thorough=True, along_with=needed)
        with self._workspace_locked(needed):
            # Analysis fetches each repository that the targets need.
            for plan in (plan for plan in self.plans if plan.kind.fetches_repositories):
                with (
                    self._runner() as runner,
                    self._configured(plan),
                    step("Fetching Bazel's repositories", self._emit),
                ):
                    for command in (each for each in plan.commands if each.verb == "build"):
                        analysis = replace(command, options=(*command.options, "--nobuild"))
                        runner.run_tool(plan.arguments_of(analysis), self._variables)

    def build(
        self, *, may_retag: bool = False, meanwhile: Callable[[], object] = lambda: None
    ) -> Outcome:
        """Builds, verifies and publishes the wheels of every plan.

        `meanwhile` is brief work of the caller's, to be done while Bazel runs.
        """

        def while_bazel_runs() -> None:
            import_module("jaxlib_builder.output.publish")
            import_module("jaxlib_builder.verify")
            meanwhile()

        self._refuse_unless_it_can_publish()
        self._lock_libraries()
        with (
            self._workspace_locked(toolchains_of(self.plans)),
            scratch_folder(self._state_dir / "collected") as scratch,
            self._runner(while_bazel_runs) as runner,
            loading_log_reader(),
        ):
            collector, actions = Collector(scratch), Actions()
            by_python: dict[Python, set[str]] = {}
            for plan, *alike in self._runs:
                built = self._run(plan, runner)
                collector.add(plan, built.outputs)
                actions += built.actions
                made = {path.name for paths in built.outputs.values() for path in paths}
                by_python |= {each.python_version: made for each in (plan, *alike)}
            from jaxlib_builder.output.publish import deliver

            verify = not self._settings.no_verify
            wheels, sdists = deliver(
                collector.artifacts, self.plans[0], self._emit, verify=verify, may_retag=may_retag
            )
            if on_published := self.plans[0].on_published:
                on_published([wheel.sha256 for wheel in wheels if wheel.sha256])
        return Outcome(wheels, actions, sdists, by_python)

    @property
    def _runs(self) -> list[list[Plan]]:
        """The plans, grouped where one run of Bazel serves several Pythons."""
        return [list(alike) for _, alike in groupby(self.plans, lambda p: (p.options, p.commands))]

    def _refuse_unless_it_can_publish(self) -> None:
        if self._host.system == "Windows":
            raise RefusedError(
                "On Windows, jaxlib-builder can plan a build, but cannot verify or publish wheels.",
                "Pass --configure_only, and run the commands that it prints.",
            )
        if is_release_folder(folder := self.plans[0].output_dir):
            raise RefusedError(
                f"{folder} holds a release, whose wheels a build would replace.",
                "Choose another --output_path, or run `jaxlib-builder release`.",
            )

    def _lock_libraries(self) -> None:
        """Writes a project's lock if it is missing or stale, and plans again with it."""
        root, ranges = self.plans[0].workspace, self.plans[0].unlocked_libraries
        if ranges:
            from jaxlib_builder.store.libraries.solve import lock_libraries

            target = self.plans[0].cross_target or host_platform(self._host)
            lock_libraries(root, ranges, self._host, self._emit, renewed=(), target=target)
            self.plans = plan_matrix(find_workspace(root), self._settings, self._host)

    @cached_property
    def _variables(self) -> Variables:
        plan = self.plans[0]
        return variables_to_start(plan.locked_bazel, self._emit, plan.bazel_variables)

    def _runner(self, meanwhile: Callable[[], object] = lambda: None) -> Runner:
        plan, journal = self.plans[0], Journal(self._state_dir, self._emit)
        return Runner(
            plan.bazel_workspace, self._state_dir, plan.options, journal, self._emit, meanwhile
        )

    def _run(self, plan: Plan, runner: Runner) -> Built:
        title = f"Building {', '.join(wheel.selector for wheel in plan.wheels)}"
        if len(self._runs) > 1:
            title += f" for Python {plan.python_version}"
        built = Built()
        with self._configured(plan), step(title, self._emit), trim_afterwards(self._disk_cache):
            empty_tool_outputs(plan)
            for command in plan.commands:
                arguments = plan.arguments_of(command)
                variables = {**self._variables, **command.environment}
                if command.verb == "build":
                    built += runner.build(arguments, plan.options, variables)
                else:
                    runner.run_tool(arguments, variables)
        return built

    @contextmanager
    def _workspace_locked(self, toolchains: Iterable[Lock]) -> Iterator[None]:
        """Fetches the toolchains, and keeps other builds out of the workspace."""
        with (
            self._store.using(toolchains, self.plans[0].bazel_workspace, self._emit),
            locked(self._state_dir / "lock", "another build in this workspace", self._emit),
        ):
            yield

    @contextmanager
    def _configured(self, plan: Plan) -> Iterator[None]:
        """Writes the plan's rc file and staged folders, for the commands that run inside."""
        if plan.rules:
            plan.rules.ensure()
        for staged in plan.staged:
            staged.ensure()
        rc_file = plan.bazel_workspace / RC_FILE
        # Options that Bazel rejects would otherwise break every later `bazel` command.
        with restored_on(BadInvocationError, rc_file, self._state_dir / SETTINGS_FILE):
            write_private(rc_file, plan.options.as_rc_file())
            # A later `bazel` command may run under another Python, or on another day.
            fixed = replace(plan.stamp.fixed_in(self._settings), python_version=plan.python_version)
            save_settings(fixed, self._host, self._state_dir)
            yield


def _announce_changes(plan: Plan, emit: Emit) -> None:
    before = written_options(plan.bazel_workspace)
    if before and (found := describe_changes(before, plan.options.shared)):
        heading = "The options differ from the last build's, which can make Bazel redo work:"
        emit(Notice("\n  ".join([heading, *map(without_secrets, found)])))
