"""The GPU architectures that a binary has code for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class GpuCode:
    """NVIDIA architectures with machine code (SASS) and PTX, as `sm_90`; AMD's, as `gfx942`."""

    sass: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    gfx: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, sass: Iterable[str] = (), ptx: Iterable[str] = (), gfx: Iterable[str] = ()
    ) -> "GpuCode":
        """Features are dropped from AMD targets: `gfx90a:xnack+` counts as `gfx90a`."""
        processors = {target.partition(":")[0] for target in gfx}
        return cls(in_order(sass), in_order(ptx), tuple(sorted(processors)))

    @classmethod
    def union(cls, codes: Iterable["GpuCode"]) -> "GpuCode":
        distinct = set(codes)
        return cls.of(
            (name for code in distinct for name in code.sass),
            (name for code in distinct for name in code.ptx),
            (name for code in distinct for name in code.gfx),
        )

    @property
    def cuda(self) -> "GpuCode":
        return GpuCode(self.sass, self.ptx)

    @property
    def rocm(self) -> "GpuCode":
        return GpuCode(gfx=self.gfx)

    def __bool__(self) -> bool:
        return bool(self.sass or self.ptx or self.gfx)

    def __or__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode.union((self, other))

    def __sub__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode.of(
            set(self.sass) - set(other.sass),
            set(self.ptx) - set(other.ptx),
            set(self.gfx) - set(other.gfx),
        )

    def __str__(self) -> str:
        return ", ".join([*self.sass, *(f"{name} PTX" for name in self.ptx), *self.gfx])


def split_architecture(name: str) -> tuple[int, str]:
    """Returns the number and suffix of an architecture, such as (90, "a") for `sm_90a`."""
    match = re.fullmatch(r"sm_(\d+)([af]*)", name)
    assert match, name
    return int(match[1]), match[2]


def in_order(architectures: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(architectures), key=split_architecture))
