"""What a check is given and what it reports."""

import collections
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from jaxlib_builder.targets.gpu_code import GpuCode

Severity = Literal["error", "warning"]

_MAX_OF_A_KIND = 1000


class Expectations(NamedTuple):
    """The GPU code that a wheel must hold, and the GPUs, such as `sm_89`, that it must run on."""

    gpu_code: GpuCode = GpuCode()
    runs_on: tuple[str, ...] = ()


class Defect(NamedTuple):
    """A fault that a check finds. `member` is empty when the wheel as a whole is at fault."""

    check: str
    member: str
    message: str
    advice: str
    severity: Severity = "error"

    def of(self, wheel: Path) -> "Finding":
        return Finding(self.check, self.severity, wheel, self.member, self.message, self.advice)


class Finding(NamedTuple):
    check: str
    severity: Severity
    wheel: Path
    member: str
    message: str
    advice: str

    def __str__(self) -> str:
        where = f"{self.member}: " if self.member else ""
        return printable(f"[{self.check}] {where}{self.message}")


def first_of_each_kind(defects: Iterable[Defect]) -> Iterator[Defect]:
    """Yields a bounded number of defects for each check and severity, then counts the others."""
    counts: collections.Counter[tuple[str, Severity]] = collections.Counter()
    for defect in defects:
        counts[kind := (defect.check, defect.severity)] += 1
        if counts[kind] <= _MAX_OF_A_KIND:
            yield defect
    for (check, severity), count in counts.items():
        if count > _MAX_OF_A_KIND:
            message = f"has {count - _MAX_OF_A_KIND:,} more such findings, which are not listed"
            yield Defect(check, "", message, "Mend the listed ones, and verify again.", severity)


def printable(text: str) -> str:
    """Escapes control characters, so that text from a wheel cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
