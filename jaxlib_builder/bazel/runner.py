"""Runs one Bazel build and gathers what it did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jaxlib_builder import process
from jaxlib_builder.bazel.build_events import read_build_events
from jaxlib_builder.bazel.execution_log import FORMS, compiled_sources
from jaxlib_builder.bazel.options import OptionSet, last_value
from jaxlib_builder.bazel.transcript import Transcript
from jaxlib_builder.errors import BuilderError, InterruptedRunError
from jaxlib_builder.events import Emit

_BAD_COMMAND_LINE = 2
_INTERRUPTED = 8
_PLAIN = ("--color=no", "--curses=no", "--noshow_timestamps")


class BadInvocationError(BuilderError):
    """The program or its options are at fault, not the workspace."""


@dataclass(frozen=True)
class Actions:
    executed: int = 0
    cached: int = 0
    compiled: list[str] = field(default_factory=list)

    def __add__(self, other: "Actions") -> "Actions":
        compiled = sorted(self.compiled + other.compiled)
        return Actions(self.executed + other.executed, self.cached + other.cached, compiled)


@dataclass(frozen=True)
class Built:
    outputs: dict[str, list[Path]] = field(default_factory=dict)
    actions: Actions = field(default_factory=Actions)

    def __add__(self, other: "Built") -> "Built":
        return Built(self.outputs | other.outputs, self.actions + other.actions)


def run_build(
    command: Sequence[str], options: OptionSet, workspace: Path, log_dir: Path, emit: Emit
) -> Built:
    """`options` must be in the workspace's rc file. What is added here changes no action."""
    asked: list[str] = []

    def report_file(option: str, name: str) -> Path:
        """Bazel writes each report once, so one that the user asks for is read where it goes."""
        if users := last_value(options.build, option):
            return workspace / users
        asked.append(f"--{option}={log_dir / name}")
        (log_dir / name).unlink(missing_ok=True)
        return log_dir / name

    users_forms = [f for f in FORMS if last_value(options.build, f"execution_log_{f}_file")]
    form = users_forms[0] if users_forms else "compact"
    execution_log = report_file(f"execution_log_{form}_file", "execution.log.zst")
    events_file = report_file("build_event_json_file", "events.json")
    _run_logged([*command, *_PLAIN, *asked], workspace, log_dir / "bazel.log", emit)

    if not events_file.exists():
        raise BadInvocationError(
            f"{command[0]} exited with 0 but reported no build.",
            "Check that --bazel_path names Bazel.",
        )
    events = read_build_events(events_file)
    compiled = compiled_sources(execution_log, form) if events.executed else []
    return Built(events.outputs, Actions(events.executed, events.cached, compiled))


def run_tool(
    command: Sequence[str],
    environment: Mapping[str, str],
    workspace: Path,
    log_dir: Path,
    emit: Emit,
) -> None:
    """A `bazel run` command."""
    end = command.index("--") if "--" in command else len(command)
    plain = [*command[:end], *_PLAIN, *command[end:]]
    _run_logged(plain, workspace, log_dir / "tool.log", emit, environment)


def _run_logged(
    command: Sequence[str],
    workspace: Path,
    log: Path,
    emit: Emit,
    environment: Mapping[str, str] | None = None,
) -> None:
    transcript = Transcript(emit)
    with log.open("w", encoding="utf-8", buffering=1) as file:

        def on_line(line: str) -> None:
            file.write(line + "\n")
            transcript.add(line)

        status = process.run(command, on_line, emit, workspace, environment)
    if status == _INTERRUPTED:
        raise InterruptedRunError
    if status == _BAD_COMMAND_LINE:
        raise BadInvocationError(
            "Bazel rejected its command line.",
            "Check --bazel_options and --bazel_startup_options.",
            details=transcript.errors(),
            log=log,
        )
    if status:
        raise BuilderError(
            f"Bazel failed with exit status {status}.",
            "Mend the cause above and run again; finished work is kept.",
            details=transcript.errors(),
            log=log,
        )
