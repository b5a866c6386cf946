"""What a check is given and what it reports."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from jaxlib_builder.targets.gpu_code import GpuCode

Severity = Literal["error", "warning"]

# Scripts name these in --ignore, so an id never changes.
CHECK_IDS = (
    *("archive", "limits", "duplicate-member", "unsafe-path", "record"),
    *("metadata", "requirements", "entry-point"),
    *("elf", "machine", "platform-tag", "python-abi", "executable-stack"),
    *("needed-library", "gpu-driver", "leaked-symbols"),
    *("fatbin", "gpu-code", "runs-on"),
    *("set-version", "set-abi", "set-sources", "file-conflict", "ffi-version", "smoke"),
)


@dataclass(frozen=True)
class Expectations:
    """What was asked of a wheel, beyond what it says about itself.

    `runs_on` names GPUs: `sm_89`, `gfx942`.
    """

    gpu_code: GpuCode = field(default_factory=GpuCode)
    runs_on: tuple[str, ...] = ()


class Defect(NamedTuple):
    """What a check says of one wheel. `member` is empty when the wheel as a whole is at fault."""

    check: str
    member: str
    message: str
    advice: str
    severity: Severity = "error"

    def of(self, wheel: Path) -> "Finding":
        return Finding(self.check, self.severity, wheel, self.member, self.message, self.advice)


@dataclass(frozen=True)
class Finding:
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
    """Text from a wheel, with anything that a terminal would obey spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
