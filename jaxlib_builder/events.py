"""The events that report progress. The library emits them, and only `cli` prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

Unit = Literal["bytes", "actions"]


class StepStarted(NamedTuple):
    title: str


class StepAdvanced(NamedTuple):
    """Progress of the step that was started last."""

    done: int
    total: int
    unit: Unit
    activity: str = ""


class StepFinished(NamedTuple):
    pass


class Notice(NamedTuple):
    text: str
    is_warning: bool = False


class CommandStarted(NamedTuple):
    arguments: tuple[str, ...]


class CommandOutput(NamedTuple):
    """A line from another program. Diagnostics are worth showing even on a quiet run."""

    line: str
    is_diagnostic: bool = False


Event = StepStarted | StepAdvanced | StepFinished | Notice | CommandStarted | CommandOutput
Emit = Callable[[Event], None]


@contextmanager
def step(title: str, emit: Emit) -> Iterator[None]:
    """Emits a step's start and, unless the block raises, its end."""
    emit(StepStarted(title))
    yield
    emit(StepFinished())
