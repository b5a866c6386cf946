"""What `verify` prints, for people and as JSON."""

import collections
import os
from collections.abc import Sequence

import click

from jaxlib_builder.cli.render.output import Output, counted
from jaxlib_builder.verify import Finding, Report
from jaxlib_builder.verify.checks.ffi_version import ffi_version_of
from jaxlib_builder.verify.checks.gpu_code import code_used_on
from jaxlib_builder.verify.findings import printable

_SHOWN_OF_A_KIND = 10
_COLOURS = {"error": "red", "warning": "yellow"}


def show(output: Output, report: Report, gpus: Sequence[str]) -> None:
    if output.as_json:
        output.print_json(report.as_json(gpus) | ({} if report.ok else {"error": _summary(report)}))
        return
    failed = {finding.wheel for finding in report.failures}
    for path, wheel in report.wheels.items():
        verdict = click.style("FAIL", "red") if path in failed else click.style("ok  ", "green")
        _print(f"{verdict} {printable(str(path))}")
        _print_findings([finding for finding in report.findings if finding.wheel == path])
        if not wheel.build_record and (version := ffi_version_of(wheel)):
            _print(f"     XLA FFI version: {version}")
        for gpu in gpus:
            if code := code_used_on(wheel, gpu):
                jit = ", which the driver compiles on first use" if code.ptx else ""
                _print(f"     runs on {gpu} with {code}{jit}")
    _print(click.style(_summary(report), bold=True))


def _print_findings(findings: Sequence[Finding]) -> None:
    """Prints the findings in groups, with each group's advice once."""
    kinds = collections.defaultdict(list)
    for finding in findings:
        kinds[finding.check, finding.severity, finding.advice].append(finding)
    for (_, severity, advice), alike in kinds.items():
        for finding in alike[:_SHOWN_OF_A_KIND]:
            _print(f"     {click.style(severity, _COLOURS[severity], bold=True)} {finding}")
        if more := len(alike[_SHOWN_OF_A_KIND:]):
            _print(f"     and {more} more like these, which --json lists")
        _print(click.style(f"       {printable(advice)}", dim=True))


def _print(line: str) -> None:
    """Prints without rich, whose import would add a tenth to the time that `verify` takes."""
    click.echo(line, color=False if os.environ.get("NO_COLOR") else None)


def _summary(report: Report) -> str:
    warnings = len(report.warnings)
    errors = len(report.findings) - warnings
    counts = f"{counted(errors, 'error')}, {counted(warnings, 'warning')}"
    verdict = "passed" if report.ok else "failed"
    return f"Verification of {counted(len(report.wheels), 'wheel')} {verdict}: {counts}."
