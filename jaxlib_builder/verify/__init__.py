"""Checks a wheel before it is published: one file per check, over facts that are read once."""

from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.verify.check import Check, Expectations, Finding
from jaxlib_builder.verify.facts import UnreadableWheelError, WheelFacts, read_facts
from jaxlib_builder.verify.gpu_code import check_gpu_code
from jaxlib_builder.verify.platform_tag import check_platform_tag
from jaxlib_builder.verify.record import check_record

__all__ = ["Expectations", "VerificationError", "verify_wheel"]

_CHECKS: tuple[Check, ...] = (check_record, check_platform_tag, check_gpu_code)


class VerificationError(BuilderError):
    def __init__(self, wheel: Path, findings: list[Finding]) -> None:
        super().__init__(
            f"{wheel.name} failed verification, so nothing was published.",
            "Check the wheel's Bazel target, and any --bazel_options that change how it is built.",
            details="\n".join(map(str, findings)),
        )
        self.findings = findings


def verify_wheel(path: Path, expected: Expectations) -> WheelFacts:
    try:
        wheel = read_facts(path)
    except UnreadableWheelError as error:
        raise VerificationError(path, [Finding("archive", error.member, str(error))]) from error
    if findings := [finding for check in _CHECKS for finding in check(wheel, expected)]:
        raise VerificationError(path, findings)
    return wheel
