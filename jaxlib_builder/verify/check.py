"""What a check is given and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from jaxlib_builder.binaries.fatbin import GpuCode
from jaxlib_builder.verify.facts import WheelFacts


@dataclass(frozen=True)
class Expectations:
    """What was asked of a wheel, beyond what it says about itself."""

    gpu_code: GpuCode = field(default_factory=GpuCode)


@dataclass(frozen=True)
class Finding:
    """A defect. `member` is empty when the wheel as a whole is at fault."""

    check: str
    member: str
    message: str

    def __str__(self) -> str:
        return f"[{self.check}] {self.member + ': ' if self.member else ''}{self.message}"


Check = Callable[[WheelFacts, Expectations], Iterator[Finding]]
