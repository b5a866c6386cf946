"""Checks wheels, singly and as a set. reading.py gathers the facts, and checks/ judges them."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from jaxlib_builder.verify.checks import find_checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, Expectations, Finding
from jaxlib_builder.verify.reading import read_facts
from jaxlib_builder.verify.report import Report, VerificationError

__all__ = [
    "CHECK_IDS",
    "Expectations",
    "Finding",
    "Report",
    "VerificationError",
    "WheelFacts",
    "read_facts",
    "verify_wheels",
]

_CHECKS = find_checks()
# smoke.py is not among the checks, since it runs the wheels and only --smoke asks for it.
CHECK_IDS = (*(each for checks in _CHECKS for each in checks.ids), "smoke")


def verify_wheels(
    wheels: Mapping[Path, Expectations], *, strict: bool = False, ignore: Collection[str] = ()
) -> Report:
    """Runs every check. A bad wheel gives findings, never an exception, and is never run."""
    facts = {path: read_facts(path) for path in wheels}
    findings = [defect.of(path) for path in wheels for defect in _defects(path, facts, wheels)]
    return Report(facts, strict=strict, ignored=ignore).with_findings(findings)


def _defects(
    path: Path, facts: Mapping[Path, WheelFacts], asked: Mapping[Path, Expectations]
) -> Iterator[Defect]:
    wheel = facts[path]
    yield from wheel.defects
    if not wheel.is_readable:
        return
    peers = [each for each in facts.values() if asked[each.path] == asked[path]]
    others = [each for each in facts.values() if each is not wheel and each.name]
    results = [
        *(check(wheel) for each in _CHECKS for check in each.of_wheel),
        *(check(wheel, asked[path], peers) for each in _CHECKS for check in each.of_request),
        *(check(wheel, others) for each in _CHECKS for check in each.of_set),
    ]
    yield from itertools.chain.from_iterable(results)
