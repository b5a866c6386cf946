"""The wheel holds GPU code if any was asked for, and each binary with some holds all of it."""

from collections.abc import Iterator

from jaxlib_builder.verify.check import Expectations, Finding
from jaxlib_builder.verify.facts import WheelFacts


def check_gpu_code(wheel: WheelFacts, expected: Expectations) -> Iterator[Finding]:
    if expected.gpu_code and not wheel.gpu_code:
        yield Finding("gpu-code", "", f"holds no GPU code, but {expected.gpu_code} was asked for")
    for member, binary in wheel.binaries.items():
        if binary.gpu_code and (missing := expected.gpu_code - binary.gpu_code):
            yield Finding("gpu-code", member, f"lacks {missing}; it holds {binary.gpu_code}")
