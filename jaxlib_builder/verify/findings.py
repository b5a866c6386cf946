"""What a check is given and what it reports."""

from pathlib import Path
from typing import Literal, NamedTuple

from jaxlib_builder.targets.gpu_code import GpuCode

Severity = Literal["error", "warning"]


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


def printable(text: str) -> str:
    """Escapes control characters, so that text from a wheel cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
