"""GPU vendors, the wheels that belong to each, and accelerators such as `cuda12`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Vendor:
    """A GPU platform. `name` is its word in flags and wheel names, and `title` in sentences."""

    name: str
    title: str
    other_wheels: tuple[str, ...] = ()

    @property
    def plugin(self) -> str:
        """The `--wheels` name of the wheel that holds its kernels."""
        return f"jax-{self.name}-plugin"

    @property
    def pjrt(self) -> str:
        """The `--wheels` name of the wheel that holds XLA's runtime for it."""
        return f"jax-{self.name}-pjrt"

    @property
    def wheels(self) -> tuple[str, ...]:
        return (self.plugin, self.pjrt, *self.other_wheels)


CUDA = Vendor("cuda", "CUDA", other_wheels=("mosaic-gpu-cuda",))
ROCM = Vendor("rocm", "ROCm")
ONEAPI = Vendor("oneapi", "oneAPI")
VENDORS = (CUDA, ROCM, ONEAPI)

_NAME = re.compile(r"(?P<vendor>[a-z]+)(?P<major>[0-9]*)")


def vendor_of_wheel(selector: str) -> Vendor | None:
    """Returns the vendor that a `--wheels` name belongs to, or None for one such as `jaxlib`."""
    return next((vendor for vendor in VENDORS if selector in vendor.wheels), None)


def vendors_of_wheels(selectors: Iterable[str]) -> list[Vendor]:
    found = set(map(vendor_of_wheel, selectors))
    return [vendor for vendor in VENDORS if vendor in found]


@dataclass(frozen=True)
class Accelerator:
    """What a set of wheels runs on: the CPU alone, or a vendor's GPUs with a major version."""

    vendor: Vendor | None = None
    major: str = ""

    @classmethod
    def parse(cls, word: str) -> Self | None:
        """Reads a name such as `cpu`, `cuda12` or `rocm`. Returns None for any other word."""
        if word == "cpu":
            return cls()
        found = _NAME.fullmatch(word)
        vendors = (vendor for vendor in VENDORS if found and vendor.name == found["vendor"])
        return next((cls(vendor, found["major"]) for vendor in vendors if found), None)

    @classmethod
    def of_distribution(cls, name: str) -> Self:
        """Returns the one in a name such as `jax-cuda12-plugin` or `my-kernels-rocm7`."""
        parts = map(cls.parse, reversed(name.split("-")[1:]))
        return next((each for each in parts if each and each.vendor), cls())

    def __str__(self) -> str:
        return f"{self.vendor.name}{self.major}" if self.vendor else "cpu"
