"""The outcome of a verification, and its JSON form, which docs/verify.schema.json describes."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.verify.checks.ffi_version import ffi_version_of
from jaxlib_builder.verify.checks.gpu_code import code_used_on
from jaxlib_builder.verify.checks.platform_tag import true_platform
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.findings import Finding, printable

_MAX_FINDINGS_SHOWN = 30


class VerificationError(BuilderError):
    def __init__(self, findings: Sequence[Finding]) -> None:
        shown = findings[:_MAX_FINDINGS_SHOWN]
        names = dict.fromkeys(printable(finding.wheel.name) for finding in findings)
        lines = [f"{printable(f.wheel.name)}: {f}" if len(names) > 1 else str(f) for f in shown]
        if more := len(findings) - len(shown):
            lines.append(f"and {more} more")
        super().__init__(
            f"{', '.join(names)} failed verification, so nothing was published.",
            printable(" ".join(dict.fromkeys(finding.advice for finding in shown))),
            details="\n".join(lines),
        )
        self.findings = list(findings)


@dataclasses.dataclass(frozen=True)
class Report:
    """The findings for a set of wheels, except `ignored` ids. With `strict`, warnings fail too."""

    wheels: dict[Path, WheelFacts]
    findings: tuple[Finding, ...] = ()
    strict: bool = False
    ignored: Collection[str] = ()

    @property
    def failures(self) -> list[Finding]:
        return [f for f in self.findings if self.strict or f.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def ok(self) -> bool:
        return not self.failures

    def raise_if_failed(self) -> None:
        if not self.ok:
            raise VerificationError(self.failures)

    def with_findings(self, findings: Iterable[Finding]) -> "Report":
        kept = [finding for finding in findings if finding.check not in self.ignored]
        return dataclasses.replace(self, findings=(*self.findings, *kept))

    def as_json(self, gpus: Sequence[str] = ()) -> dict[str, object]:
        return {
            "ok": self.ok,
            "findings": [{**each._asdict(), "wheel": str(each.wheel)} for each in self.findings],
            "wheels": [wheel_as_json(wheel, gpus) for wheel in self.wheels.values()],
        }


def wheel_as_json(wheel: WheelFacts, gpus: Sequence[str] = ()) -> dict[str, object]:
    fields: dict[str, object] = {
        "path": str(wheel.path),
        "name": wheel.distribution or None,
        "version": str(wheel.name.version) if wheel.name else None,
        "tags": sorted(map(str, wheel.tags)),
        "true_platform": true_platform(wheel) if wheel.binaries else None,
        "gpu_code": dataclasses.asdict(wheel.gpu_code),
        "ffi_version": ffi_version_of(wheel),
        "elf": {member: _binary_as_json(binary) for member, binary in wheel.binaries.items()},
    }
    if gpus:
        used = {gpu: code_used_on(wheel, gpu) for gpu in gpus}
        fields["runs_on"] = {gpu: None if c is None else bool(c) for gpu, c in used.items()}
    return fields


def _binary_as_json(binary: Binary) -> dict[str, object]:
    elf = binary.elf
    return {
        "machine": elf.machine,
        "needed": elf.needed,
        **{f"max_{f.lower()}": elf.newest_version(f) for f in ("GLIBC", "GLIBCXX", "CXXABI")},
        "exported_dynamic_symbols": binary.exports.count,
        "executable_stack": elf.executable_stack,
        "ffi_version": binary.ffi_version,
        **dataclasses.asdict(binary.gpu_code),
    }
