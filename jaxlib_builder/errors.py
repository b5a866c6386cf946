"""Failures that a user can act on. Each names its cause, the next step and the exit status."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    """A fault in a request, kept so that it can be reported together with the others."""

    message: str
    advice: str
    is_warning: bool = False


class BuilderError(Exception):
    """A failure after work began. `details` holds the output of the program that failed."""

    exit_status = 1

    def __init__(
        self, message: str, advice: str, *, details: str = "", log: Path | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.advice = advice
        self.details = details
        self.log = log

    @property
    def problem(self) -> Problem:
        return Problem(self.message, self.advice)

    @property
    def problems(self) -> Sequence[Problem]:
        return (self.problem,)


class RefusedError(BuilderError):
    """A request that cannot succeed, refused before any work was done."""

    exit_status = 2


class ProblemsError(RefusedError):
    """A refusal with several reasons, each with its own advice."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(
            "\n".join(problem.message for problem in problems),
            "\n".join(problem.advice for problem in problems),
        )
        self._problems = problems

    @property
    def problems(self) -> Sequence[Problem]:
        return self._problems


class InterruptedRunError(BuilderError):
    exit_status = 130

    def __init__(self) -> None:
        super().__init__("Interrupted.", "Run the command again to carry on.")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the closest known name, or "" if none is close."""
    import difflib

    names = list(known)
    close = difflib.get_close_matches(name, names, n=1)
    close = close or [each for each in names if name in each.split("-")]
    return f" Did you mean {close[0]}?" if close else ""
