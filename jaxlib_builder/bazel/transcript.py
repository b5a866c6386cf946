"""Sorts what Bazel prints into progress, warnings and the errors that stopped it."""

import re
from collections import deque
from collections.abc import Callable
from typing import Literal

from jaxlib_builder.events import CommandOutput, Emit, StepAdvanced

_PROGRESS = re.compile(r"\[([\d,]+) / ([\d,]+)\] ?(?:\[\w+\] )?(.*?)(?:;| \.\.\. |$)")
_ROUTINE = re.compile(
    r"(INFO|DEBUG|Loading|Analyzing|Computing main repo mapping|FAILED):"
    r"|Target //\S+ (up-to-date|failed)"
    r"|WARNING: Build options? .* discarding analysis cache"  # Costs no compile by itself.
    r"|WARNING: (The following configs were expanded more than once|Running Bazel server needs)"
    r"|WARNING: Target pattern parsing failed|ERROR: Build did NOT complete"
)
_REMOTE_TROUBLE = re.compile(r"WARNING: (?:Remote Cache|\w+ (?:from|to) Remote Cache): ?(.*)")
_BAZEL_ADVICE = ("Use --sandbox_debug", "Use --verbose_failures")
_COMMAND_LINE = re.compile(r": error executing (\w+ )?command.*")
_COMPILER_ERROR = re.compile(r"\berror\b ?[:#]")
_MOST_ERROR_LINES = 80
_LINES_BEFORE_ERROR = 8
_MOST_LINES_KEPT = 20_000

_Part = Literal["routine", "warning", "error", "command"]


class Transcript:
    """The output of one Bazel command. Complaints about a cache go to `on_cache_trouble`."""

    def __init__(self, emit: Emit, on_cache_trouble: Callable[[str], None]) -> None:
        self.ran_tool = False
        self._emit, self._on_cache_trouble = emit, on_cache_trouble
        self._inside: _Part = "routine"
        self._errors: list[str] = []
        self._last_lines: deque[str] = deque(maxlen=_MOST_ERROR_LINES)

    def add(self, line: str) -> None:
        if not self.ran_tool:
            self._inside = self._classify(line)
        if line.startswith("INFO: Running command line"):
            self.ran_tool = True
            self._last_lines.clear()
        elif line.strip():
            self._last_lines.append(line)
            is_cause = self._inside == "error" and not line.startswith(_BAZEL_ADVICE)
            if is_cause and len(self._errors) < _MOST_LINES_KEPT:
                self._errors.append(_COMMAND_LINE.sub("", line))
        self._emit(CommandOutput(line, is_diagnostic=self._inside == "warning" and bool(line)))
        if self._inside == "command" and line.startswith("# Execution platform:"):
            self._inside = "error"

    def _classify(self, line: str) -> _Part:
        """Returns the kind of message that a line starts or continues, and reports progress."""
        if progress := _PROGRESS.match(line):
            done, total = (int(count.replace(",", "")) for count in progress.group(1, 2))
            self._emit(StepAdvanced(done, total, "actions", progress[3]))
            return "routine"
        if trouble := _REMOTE_TROUBLE.match(line):
            self._on_cache_trouble(trouble[1] or "a request failed")
            return "routine"
        if line.startswith("INFO: From "):
            return "warning"
        if _ROUTINE.match(line):
            return "routine"
        if line.startswith("WARNING:"):
            return "warning"
        if line.startswith(("ERROR:", "FATAL:", "[FATAL", "Server terminated")):
            return "error"
        # What --verbose_failures adds: the action's environment and all its arguments.
        return "command" if self._inside == "error" and line.startswith("  (cd ") else self._inside

    def all_errors(self) -> str:
        """Returns Bazel's errors without the cuts that `errors` makes to fit a screen."""
        return "\n".join(self._errors)

    def errors(self) -> str:
        """Returns the first errors in full, since later ones tend to follow from them."""
        if self.ran_tool:
            return "\n".join(self._last_lines)
        lines = _from_first_error(self._errors) or list(self._last_lines)[-1:]
        if hidden := len(lines[_MOST_ERROR_LINES:]):
            lines[_MOST_ERROR_LINES:] = [f"... and {hidden} more lines"]
        return "\n".join(lines)


def _from_first_error(lines: list[str]) -> list[str]:
    """Leaves out the warnings that would push a compiler's error off the screen."""
    first = next((i for i, line in enumerate(lines) if _COMPILER_ERROR.search(line)), 0)
    if first < _MOST_ERROR_LINES // 2:
        return lines[:]
    start = first - _LINES_BEFORE_ERROR
    return [lines[0], f"... {start - 1} lines before the first error", *lines[start:]]
