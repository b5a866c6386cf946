"""Sorts what Bazel prints into progress, warnings and the errors that stopped it."""

import re
from typing import Literal

from jaxlib_builder.events import CommandOutput, Emit, StepAdvanced

_PROGRESS = re.compile(r"\[([\d,]+) / ([\d,]+)\] ?(?:\[\w+\] )?(.*?)(?:;| \.\.\. |$)")
_ROUTINE = re.compile(
    r"(INFO|DEBUG|Loading|Analyzing|Computing main repo mapping):"
    r"|Target //\S+ (up-to-date|failed)"
    r"|WARNING: Build options? .* discarding analysis cache"  # Costs no compile by itself.
    r"|ERROR: Build did NOT complete"
)
_BAZEL_ADVICE = ("Use --sandbox_debug", "Use --verbose_failures")
_COMMAND_LINE = re.compile(r": error executing \w+ command .*")
_MOST_ERROR_LINES = 80


class Transcript:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._inside: Literal["routine", "warning", "error"] = "routine"
        self._errors: list[str] = []
        self._last_line = ""

    def add(self, line: str) -> None:
        """A message runs on until a line that starts another."""
        if progress := _PROGRESS.match(line):
            self._inside = "routine"
            done, total = (int(count.replace(",", "")) for count in progress.group(1, 2))
            self._emit(StepAdvanced(done, total, "actions", progress[3]))
        elif line.startswith("INFO: From "):
            self._inside = "warning"
        elif _ROUTINE.match(line):
            self._inside = "routine"
        elif line.startswith("WARNING:"):
            self._inside = "warning"
        elif line.startswith(("ERROR:", "FATAL:", "[FATAL", "Server terminated")):
            self._inside = "error"

        if line.strip():
            self._last_line = line
            if self._inside == "error" and not line.startswith(_BAZEL_ADVICE):
                self._errors.append(_COMMAND_LINE.sub("", line))
        self._emit(CommandOutput(line, is_diagnostic=self._inside == "warning" and bool(line)))

    def errors(self) -> str:
        """The first errors in full, since later ones tend to follow from them."""
        shown = self._errors[:_MOST_ERROR_LINES] or [self._last_line]
        if hidden := len(self._errors[_MOST_ERROR_LINES:]):
            shown.append(f"... and {hidden} more lines")
        return "\n".join(shown)
