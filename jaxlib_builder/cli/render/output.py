"""Where output goes: results to standard output, progress and errors to standard error."""

import io
import json
import locale
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit

# rich is imported on first use: a command that prints one line should not wait for it.
if TYPE_CHECKING:
    from rich.console import Console

_JSON_SCHEMA = 1
# With one of these set, rich may take a pipe for a terminal.
_TERMINAL_VARIABLES = {"FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"}


class Output:
    """The two streams of one run, and whether --json or --verbose was given."""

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
        from jaxlib_builder.cli.render.progress import Display, TimestampedDisplay

        display: Display
        may_be_terminal = sys.stderr.isatty() or _TERMINAL_VARIABLES & os.environ.keys()
        if timestamps:
            display = TimestampedDisplay(self, verbose=True)
        elif may_be_terminal and self.messages.is_interactive:
            from jaxlib_builder.cli.render.terminal import TerminalDisplay

            display = TerminalDisplay(self, self.verbose)
        else:
            display = Display(self, self.verbose)
        try:
            yield display.show
        finally:
            display.close()

    def print_json(self, fields: dict[str, object]) -> None:
        document = {"schema": _JSON_SCHEMA, **fields}
        write_line(sys.stdout, json.dumps(document, indent=2, default=os.fspath))

    def show(self, fields: dict[str, object], lines: Iterable[str]) -> None:
        """Prints `fields` under --json, and otherwise `lines`."""
        if self.as_json:
            self.print_json(fields)
            return
        for line in lines:
            self.results.print(line)

    def show_wheels(self, *wheels: Path) -> None:
        """Prints the paths alone, so that a script can capture them. JSON adds hashes and sizes."""
        from jaxlib_builder.system.files import sha256_of

        if not self.as_json:
            click.echo("\n".join(map(str, wheels)))
            return
        found = [{"path": str(w), "sha256": sha256_of(w), "size": w.stat().st_size} for w in wheels]
        self.print_json({"wheels": found})

    def fail(self, error: BuilderError, fields: dict[str, object] | None = None) -> None:
        """Prints an error and its advice. `fields` tell a reader of the JSON what work was done."""
        import traceback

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
            said = {"error": error.message, "advice": error.advice}
            self.print_json({**said, **given, **(fields or {})})


def write_line(stream: TextIO, line: str) -> None:
    """Writes a line of plain text, without the time that importing rich takes."""
    try:
        stream.write(line + "\n")
        stream.flush()
    except BrokenPipeError:
        _discard(stream)


def _discard(stream: TextIO) -> None:
    """Drops all further output, so that a build goes on when a reader such as `head` has left."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _console(stream: TextIO) -> "Console":
    """Returns a console that reads no markup and wraps no lines, so that its text can be copied."""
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


def format_size(size: float) -> str:
    return f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.0f} KiB"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def workspace_json(kind: str, root: Path) -> dict[str, object]:
    return {"workspace": {"kind": kind, "path": str(root)}}
