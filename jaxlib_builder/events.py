"""The events that report progress. The library emits them, and only `cli` prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

Unit = Literal["bytes", "actions"]


@dataclass(frozen=True)
class StepStarted:
    title: str


@dataclass(frozen=True)
class StepAdvanced:
    """Progress of the step that was started last."""

    done: int
    total: int
    unit: Unit
    activity: str = ""


@dataclass(frozen=True)
class StepFinished:
    pass


@dataclass(frozen=True)
class Notice:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class CommandStarted:
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class CommandOutput:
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
