"""Runs the Bazel commands of one build, and gathers what they did."""

import os
import signal
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self

from jaxlib_builder.bazel.cache.credentials import Credentials
from jaxlib_builder.bazel.cache.failover import Failover
from jaxlib_builder.bazel.downloads import LOG_OPTION
from jaxlib_builder.bazel.failures import REGISTRY_FAILED, BadInvocationError, failure
from jaxlib_builder.bazel.options import OptionSet, last_value
from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.reports import BuildEvents, Reports, read_build_events
from jaxlib_builder.bazel.startup import rc_files_read
from jaxlib_builder.bazel.transcript import Transcript
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit
from jaxlib_builder.system import process
from jaxlib_builder.system.files import write_private

LOG_FILE = "bazel.log"

_PLAIN = ("--color=no", "--curses=no", "--noshow_timestamps")


@dataclass(frozen=True)
class Actions:
    """Counts of the actions of a build. `remote` is the part of `executed` that ran remotely."""

    executed: int = 0
    cached: int = 0
    compiled: list[str] = field(default_factory=list)
    remote: int = 0

    def __add__(self, other: "Actions") -> "Actions":
        return Actions(
            self.executed + other.executed,
            self.cached + other.cached,
            sorted(self.compiled + other.compiled),
            self.remote + other.remote,
        )


@dataclass(frozen=True)
class Built:
    outputs: dict[str, list[Path]] = field(default_factory=dict)
    actions: Actions = field(default_factory=Actions)

    def __add__(self, other: "Built") -> "Built":
        return Built(self.outputs | other.outputs, self.actions + other.actions)


class Recorder(Protocol):
    """Keeps the record of a run, from its options and Bazel's execution logs."""

    def note_options(self, options: Sequence[str]) -> None: ...

    def read(self, log: Path, form: str) -> list[str]:
        """Returns a source for each compiler run that no cache answered."""

    def save(self, *, succeeded: bool) -> None: ...


class Runner:
    """Runs Bazel with the options in the workspace's rc file, adding none that change an action.

    `meanwhile` is called each time that Bazel has started, for work that can overlap with it.
    """

    def __init__(
        self,
        workspace: Path,
        folder: Path,
        options: OptionSet,
        journal: Recorder,
        emit: Emit,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> None:
        self._meanwhile = meanwhile
        self._workspace, self._folder, self._emit = workspace, folder, emit
        self._credentials = Credentials(options, workspace)
        self._failover = Failover(options.shared, emit)
        self._journal = journal
        self._log = folder / LOG_FILE
        self._options = options
        self._own_rules_log = folder / "repository_rules.log"

    def __enter__(self) -> Self:
        """Starts a run, all of whose commands `explain` treats as one build."""
        self._folder.chmod(0o700)
        write_private(self._log, "")
        self._failover.drop_unreachable()
        return self

    def __exit__(self, failure_type: object, *_: object) -> None:
        self._own_rules_log.unlink(missing_ok=True)  # It holds URLs and variables, secrets and all.
        self._journal.save(succeeded=failure_type is None)

    def build(
        self, command: Sequence[str], options: OptionSet, environment: process.Variables
    ) -> Built:
        """Runs `bazel build`, again if a cache or executor fails it, and returns what it made."""
        self._journal.note_options(options.shared)
        rc_files = RcFiles(self._workspace, *rc_files_read(command, os.environ))
        reports = Reports(rc_files.in_effect(options.build), self._workspace, self._folder)
        built, finished = Built(), False
        while not finished:
            try:
                with reports.recording(), self._credentials.protect_logs(command, reports.events):
                    finished = self._attempt([*command, *reports.arguments], environment)
            except BuilderError as error:
                if "Server terminated abruptly" in error.details:
                    # A server that died early wrote no events; a first build has made no links.
                    _stop_actions_of(reports.events)
                    _stop_orphans((self._workspace / "bazel-out").resolve().parent)
                raise
            except KeyboardInterrupt:
                _stop_actions_of(reports.events)
                raise
            finally:
                compiled = self._journal.read(reports.log, reports.form)
            events = read_build_events(reports.events)
            actions = Actions(events.executed, events.cached, compiled, events.remote)
            built += Built(events.outputs, actions)
        if not reports.events.exists():
            raise BadInvocationError(
                f"{command[0]} exited with 0 but reported no build.",
                "Check that --bazel_path names Bazel.",
            )
        self._failover.warn_of_fallback(built.actions.executed, built.actions.remote)
        return built

    def run_tool(self, command: Sequence[str], environment: process.Variables) -> None:
        """Runs a command whose events are not needed, such as `bazel run`."""
        with self._credentials.protect_logs(command):
            while not self._attempt(command, environment):
                pass

    def events_of(
        self, command: Sequence[str], environment: process.Variables, accepted: Collection[int] = ()
    ) -> BuildEvents:
        """Runs a command that `explain` does not count. The `accepted` statuses are no failure."""
        events = self._folder / "other_events.json"
        events.unlink(missing_ok=True)
        asking = (f"--build_event_json_file={events}", "--nobuild_event_json_file_path_conversion")
        with self._credentials.protect_logs(command, events):
            while not self._attempt([*command, *asking], environment, accepted):
                pass
        return read_build_events(events)

    def labels_from(self, command: Sequence[str], environment: process.Variables) -> list[str]:
        """Runs a `bazel query` command, and returns the labels that it prints."""
        lines: list[str] = []
        # A query reads no `build` line of the rc file, but it fetches repositories too.
        distdirs = (option for option in self._options.build if option.startswith("--distdir="))
        rules_log = self._rules_log(command)
        command = [*command, *_PLAIN, *distdirs, f"--{LOG_OPTION}={rules_log}"]
        status, transcript = self._run(command, environment, lines.append)
        if status:
            raise failure(status, transcript, self._log, rules_log)
        return [line for line in lines if line.startswith("//")]

    def _attempt(
        self, command: Sequence[str], environment: process.Variables, accepted: Collection[int] = ()
    ) -> bool:
        """Runs a command once. Returns False if it should run again without a failed service."""
        end = command.index("--") if "--" in command else len(command)
        rules_log = self._rules_log(command[:end])
        added = (*_PLAIN, *self._failover.overrides, f"--{LOG_OPTION}={rules_log}")
        status, transcript = self._run([*command[:end], *added, *command[end:]], environment)
        if status == 0 or status in accepted:
            return True
        # A registry that is out of reach gives the same exit status as a failed cache.
        is_final = transcript.ran_tool or REGISTRY_FAILED in transcript.errors()
        if is_final or not self._failover.recovers_from(status):
            raise failure(status, transcript, self._log, rules_log)
        return False

    def _rules_log(self, command: Sequence[str]) -> Path:
        """Returns where Bazel is to log what repository rules do: the user's file, or else ours."""
        rc_files = RcFiles(self._workspace, *rc_files_read(command, os.environ))
        users = last_value(rc_files.in_effect(self._options.shared), LOG_OPTION)
        return self._workspace / users if users else self._own_rules_log

    def _run(
        self,
        command: Sequence[str],
        environment: process.Variables,
        also_on_line: Callable[[str], None] = lambda _: None,
    ) -> tuple[int, Transcript]:
        transcript = Transcript(self._emit, self._failover.on_cache_trouble)
        with self._log.open("a", encoding="utf-8", buffering=1) as log:

            def on_line(line: str) -> None:
                line = self._credentials.redact(line)
                log.write(line + "\n")
                transcript.add(line)
                also_on_line(line)

            watch = self._failover.watch_services
            status = process.run(
                command, on_line, self._emit, self._workspace, environment, watch, self._meanwhile
            )
        return status, transcript


def _stop_actions_of(events: Path) -> None:
    """Kills a command's leftover actions. One that was still waiting for Bazel has none."""
    execution_root = read_build_events(events).execution_root
    if execution_root.is_absolute():
        _stop_orphans(execution_root)


def _stop_orphans(execution_root: Path) -> None:
    """Kills the unsandboxed actions that a killed or interrupted Bazel has left running."""
    # An action is known by its output, which Bazel sends to a file in this folder.
    logs = (execution_root / "bazel-out" / "_tmp" / "actions").resolve()
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "fd" / "1").readlink().parent == logs:
                _kill_with_children(int(entry.name))


def _kill_with_children(pid: int) -> None:
    # An action leads a process group. Its wrapper shares that of the server, which must live.
    kill = os.killpg if os.getpgid(pid) == pid else os.kill
    kill(pid, signal.SIGKILL)
