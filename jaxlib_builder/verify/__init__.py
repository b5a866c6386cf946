"""Checks wheels, singly and as a set. reading.py gathers the facts, and checks/ judges them."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from jaxlib_builder.verify.checks import find_checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, Expectations, Finding, first_of_each_kind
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
_WORTH_SHELVING = 5000  # Members.


def verify_wheels(
    wheels: Mapping[Path, Expectations], *, strict: bool = False, ignore: Collection[str] = ()
) -> Report:
    """Runs every check. A bad wheel gives findings, never an exception, and is never run."""
    facts, defects = {}, {}
    for path in wheels:
        wheel = facts[path] = read_facts(path)
        defects[path] = [*wheel.defects, *first_of_each_kind(_defects_alone(wheel))]
        _shrink(wheel, is_in_a_set=len(wheels) > 1)
    for path in wheels:
        defects[path] += first_of_each_kind(_defects_in_set(path, facts, wheels))
    findings = [defect.of(path) for path in wheels for defect in defects[path]]
    return Report(facts, strict=strict, ignored=ignore).with_findings(findings)


def _defects_alone(wheel: WheelFacts) -> Iterator[Defect]:
    if wheel.is_readable:
        for check in (check for each in _CHECKS for check in each.of_wheel):
            yield from check(wheel)


def _shrink(wheel: WheelFacts, *, is_in_a_set: bool) -> None:
    """Frees what grows with the number of members, so that a set needs little more than a wheel."""
    wheel.listing, wheel.record = [], None
    if is_in_a_set and len(wheel.members) >= _WORTH_SHELVING:
        from jaxlib_builder.verify.shelved import Shelved

        wheel.installed = Shelved(wheel.installed)
        wheel.members = Shelved(wheel.members)


def _defects_in_set(
    path: Path, facts: Mapping[Path, WheelFacts], asked: Mapping[Path, Expectations]
) -> Iterator[Defect]:
    wheel = facts[path]
    if not wheel.is_readable:
        return
    peers = [each for each in facts.values() if asked[each.path] == asked[path]]
    others = [each for each in facts.values() if each is not wheel and each.name]
    results = [
        *(check(wheel, asked[path], peers) for each in _CHECKS for check in each.of_request),
        *(check(wheel, others) for each in _CHECKS for check in each.of_set),
    ]
    yield from itertools.chain.from_iterable(results)
