"""What `verify` prints for people."""

import collections
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from jaxlib_builder.verify import Finding, Report, WheelFacts
from jaxlib_builder.verify.check import printable
from jaxlib_builder.verify.gpu_code import code_used_on

_SHOWN_OF_A_KIND = 10
_STYLES = {"error": "bold red", "warning": "bold yellow"}


def print_report(console: Console, report: Report, gpus: Sequence[str]) -> None:
    failed = {finding.wheel for finding in report.failures}
    for path, wheel in report.wheels.items():
        verdict = ("FAIL", "bold red") if path in failed else ("ok  ", "green")
        console.print(Text.assemble(verdict, " ", printable(str(path))))
        print_findings(console, [finding for finding in report.findings if finding.wheel == path])
        for gpu in gpus:
            if answer := _runs_on(wheel, gpu):
                console.print(f"     {answer}")
    console.print(summary(report), style="bold")


def print_findings(console: Console, findings: Sequence[Finding]) -> None:
    """Findings that share their advice stand together, and it is given once."""
    kinds = collections.defaultdict(list)
    for finding in findings:
        kinds[finding.check, finding.severity, finding.advice].append(finding)
    for (_, severity, advice), alike in kinds.items():
        for finding in alike[:_SHOWN_OF_A_KIND]:
            console.print(Text.assemble("     ", (severity, _STYLES[severity]), f" {finding}"))
        if more := len(alike[_SHOWN_OF_A_KIND:]):
            console.print(f"     and {more} more like these, which --json lists")
        console.print(f"       {printable(advice)}", style="dim")


def summary(report: Report) -> str:
    warnings = len(report.warnings)
    counts = f"{_count(len(report.findings) - warnings, 'error')}, {_count(warnings, 'warning')}"
    verdict = "passed" if report.ok else "failed"
    return f"Verification of {_count(len(report.wheels), 'wheel')} {verdict}: {counts}."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _runs_on(wheel: WheelFacts, gpu: str) -> str | None:
    if not (code := code_used_on(wheel, gpu)):
        return None
    jit = ", which the driver compiles on first use" if code.ptx else ""
    return f"runs on {gpu} with {code}{jit}"
