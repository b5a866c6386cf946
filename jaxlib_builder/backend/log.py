"""The backend's output: plain lines, which an installer relays or shows after a failure."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from jaxlib_builder import events
from jaxlib_builder.errors import BuilderError, InterruptedRunError


@dataclass(frozen=True)
class Log:
    verbose: bool

    def show(self, event: events.Event) -> None:
        match event:
            case events.StepStarted(title):
                _write(title)
            case events.Notice(text, is_warning):
                _write(f"warning: {text}" if is_warning else text)
            case events.CommandStarted(arguments) if self.verbose:
                _write(f"$ {shlex.join(arguments)}")
            case events.CommandOutput(line, is_diagnostic) if is_diagnostic or self.verbose:
                _write(line)


@contextmanager
def errors_as_messages() -> Iterator[None]:
    """Ends a hook as the command line ends: with the cause and the next step, and no traceback."""
    try:
        yield
    except (BuilderError, KeyboardInterrupt) as raised:
        error = raised if isinstance(raised, BuilderError) else InterruptedRunError()
        if error.details:
            _write(f"\n{error.details}\n")
        for line in error.message.splitlines():
            _write(f"error: {line}")
        _write(error.advice)
        if error.log and error.log.exists():
            _write(f"Full log: {error.log}")
        raise SystemExit(error.exit_status) from None


def _write(line: str) -> None:
    sys.stderr.write(line + "\n")
    sys.stderr.flush()
