"""CUDA compute capabilities, in JAX's spelling: `sm_90` is SASS, and `compute_90` adds PTX."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jaxlib_builder.binaries.fatbin import GpuCode
from jaxlib_builder.errors import RefusedError

DEFAULT_CAPABILITIES = "sm_75,sm_80,sm_90,compute_120"

# What each locked toolkit's nvcc compiles for.
ARCHITECTURES = {
    "12.9": (
        *("50", "52", "53", "60", "61", "62", "70", "72", "75", "80", "86", "87", "89"),
        *("90", "90a", "100", "100a", "100f", "101", "101a", "101f", "103", "103a", "103f"),
        *("120", "120a", "120f", "121", "121a", "121f"),
    ),
}

_SPELLING = re.compile(r"(?:(sm|compute)_)?([1-9][0-9]?)\.?([0-9])([af]?)")


@dataclass(frozen=True, order=True)
class Capability:
    number: int
    suffix: str = ""
    with_ptx: bool = False

    @property
    def architecture(self) -> str:
        return f"{self.number}{self.suffix}"

    def __str__(self) -> str:
        return f"{'compute' if self.with_ptx else 'sm'}_{self.architecture}"


def parse_capabilities(text: str) -> tuple[Capability, ...]:
    """Sorts and merges a list, so that two spellings of one list share their cache entries.

    In a list of bare numbers, such as `8.0,9.0`, the newest gets PTX too.
    """
    words = re.findall(r"[^,;\s]+", text) or [text]
    matches = [match for word in words if (match := _SPELLING.fullmatch(word))]
    if len(matches) < len(words):
        unread = next(word for word in words if not _SPELLING.fullmatch(word))
        raise RefusedError(
            f"{unread!r} in --cuda_compute_capabilities is not a compute capability.",
            f"Write them as in {DEFAULT_CAPABILITIES} or 8.0,9.0.",
        )
    asked = [((int(match[2] + match[3]), match[4]), match[1]) for match in matches]
    architectures = sorted({architecture for architecture, _ in asked})
    with_ptx = {architecture for architecture, kind in asked if kind == "compute"}
    if not any(kind for _, kind in asked):
        with_ptx = {architectures[-1]}
    return tuple(Capability(*each, with_ptx=each in with_ptx) for each in architectures)


def gpu_code_of(capabilities: Iterable[Capability]) -> GpuCode:
    """What a binary compiled for `capabilities` must hold."""
    names = {f"sm_{capability.architecture}": capability.with_ptx for capability in capabilities}
    return GpuCode.of(sass=names, ptx=(name for name, with_ptx in names.items() if with_ptx))
