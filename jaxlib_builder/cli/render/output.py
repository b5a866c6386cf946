"""Where output goes: results to standard output, progress and errors to standard error."""

import io
import json
import locale
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit

# rich is imported on first use: a command that prints one line should not wait for it.
if TYPE_CHECKING:
    from rich.console import Console

_JSON_SCHEMA = 1


class Output:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.verbose = False

    @cached_property
    def results(self) -> "Console":
        return _console(sys.stdout)

    @cached_property
    def messages(self) -> "Console":
        return _console(sys.stderr)

    @contextmanager
    def progress(self, *, timestamps: bool = False) -> Iterator[Emit]:
        from jaxlib_builder.cli.render.progress import Display, LogDisplay, TimestampedDisplay

        display: Display
        if timestamps:
            display = TimestampedDisplay(self.messages, verbose=True)
        elif self.messages.is_interactive:
            from jaxlib_builder.cli.render.terminal import TerminalDisplay

            display = TerminalDisplay(self.messages, self.verbose)
        else:
            display = LogDisplay(self.messages, self.verbose)
        try:
            yield display.show
        finally:
            display.close()

    def print_json(self, fields: dict[str, object]) -> None:
        try:
            sys.stdout.write(json.dumps({"schema": _JSON_SCHEMA, **fields}, indent=2) + "\n")
            sys.stdout.flush()
        except BrokenPipeError:
            _discard(sys.stdout)

    def fail(self, error: BuilderError, fields: dict[str, object] | None = None) -> None:
        """Reports any exception that is being handled, as `error` explains it.

        `fields` are what the JSON holds of the work that was done.
        """
        from rich.text import Text

        if self.verbose and sys.exception():
            traceback.print_exc()
        if error.details:
            self.messages.print(f"\n{error.details}\n")
        for problem in error.problems:
            for line in problem.message.splitlines():
                self.messages.print(Text.assemble(("error: ", "bold red"), line))
            self.messages.print(problem.advice)
        if error.log:
            self.messages.print(f"Full log: {error.log}")
        if self.as_json:
            extras = {"details": error.details, "log": str(error.log or "")}
            given = {name: value for name, value in extras.items() if value}
            self.print_json(
                {"error": error.message, "advice": error.advice, **given, **(fields or {})}
            )


def _discard(stream: TextIO) -> None:
    """A reader that has left, as `head` does, is no reason to stop a build."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _console(stream: TextIO) -> "Console":
    """Text is never read as markup, and never broken across lines, so that it can be copied."""
    from rich.console import Console

    class PatientConsole(Console):
        def on_broken_pipe(self) -> None:
            self.quiet = True
            _discard(stream)

    # Python writes UTF-8 under LC_ALL=C, to a terminal that has said that it cannot show it.
    is_ascii = stream.isatty() and locale.getencoding() in ("ANSI_X3.4-1968", "US-ASCII")
    if is_ascii and isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="ascii", errors="backslashreplace")
    width = None if stream.isatty() else 200
    return PatientConsole(
        file=stream, width=width, markup=False, emoji=False, highlight=False, soft_wrap=True
    )
