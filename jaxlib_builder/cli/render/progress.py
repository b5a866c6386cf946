"""Shows the library's events as plain lines, for logs. terminal.py has the live form."""

import shlex
import sys
import time

from jaxlib_builder import events
from jaxlib_builder.cli.render.output import Output, format_size, write_line
from jaxlib_builder.system.secrets import without_secrets

_SECONDS_BETWEEN_LOG_LINES = 5


def format_count(progress: events.StepAdvanced) -> str:
    if progress.unit == "actions":
        return f"{progress.done}/{progress.total}"
    return f"{format_size(progress.done)} of {format_size(progress.total)}"


class Display:
    def __init__(self, output: Output, verbose: bool) -> None:
        self._output = output
        self._verbose = verbose
        self._title = ""
        self._started = self._last_line_at = 0.0

    def show(self, event: events.Event) -> None:
        match event:
            case events.StepStarted(title):
                self._title, self._started = title, time.monotonic()
                self.start(title)
            case events.StepAdvanced():
                self.advance(event)
            case events.StepFinished():
                self.finish(self._title, time.monotonic() - self._started)
            case events.Notice(text, is_warning):
                from rich.text import Text

                prefix = "warning: " if is_warning else ""
                self._output.messages.print(Text.assemble((prefix, "bold yellow"), text))
            case events.CommandStarted(arguments) if self._verbose:
                command = shlex.join(map(without_secrets, arguments))
                self._output.messages.print(f"$ {command}", style="dim")
            case events.CommandOutput(line, is_diagnostic) if is_diagnostic or self._verbose:
                self._output.messages.print(line)

    def start(self, title: str) -> None:
        self._print(title)

    def advance(self, progress: events.StepAdvanced) -> None:
        if time.monotonic() - self._last_line_at >= _SECONDS_BETWEEN_LOG_LINES:
            self._print(f"  {format_count(progress)} {progress.activity}".rstrip())

    def finish(self, title: str, seconds: float) -> None:
        self._print(f"  done in {seconds:.1f} s")

    def close(self) -> None:
        """Ends any live drawing."""

    def _print(self, line: str) -> None:
        self._last_line_at = time.monotonic()
        write_line(sys.stderr, line)


class TimestampedDisplay(Display):
    def show(self, event: events.Event) -> None:
        if isinstance(event, events.CommandOutput):
            event = events.CommandOutput(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {event.line}")
        super().show(event)

    def advance(self, progress: events.StepAdvanced) -> None:
        if progress.unit != "actions":  # Bazel's own lines are shown.
            super().advance(progress)
