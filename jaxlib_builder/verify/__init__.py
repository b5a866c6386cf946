"""Checks wheels, singly and as a set: one file per kind of check, over facts that are read once."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from jaxlib_builder.verify.check import CHECK_IDS, Defect, Expectations, Finding
from jaxlib_builder.verify.entry_points import check_entry_points
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.ffi_version import check_ffi_version
from jaxlib_builder.verify.gpu_code import check_gpu_code, check_runs_on
from jaxlib_builder.verify.hygiene import (
    check_executable_stack,
    check_gpu_driver,
    check_leaked_symbols,
)
from jaxlib_builder.verify.libraries import check_needed_libraries
from jaxlib_builder.verify.members import check_duplicates, check_paths
from jaxlib_builder.verify.metadata import check_licenses, check_metadata, check_requires_python
from jaxlib_builder.verify.platform_tag import check_platform_tag
from jaxlib_builder.verify.python_abi import check_python_abi
from jaxlib_builder.verify.reading import read_facts
from jaxlib_builder.verify.record import check_record
from jaxlib_builder.verify.report import Report, VerificationError
from jaxlib_builder.verify.wheel_set import (
    check_file_conflicts,
    check_partners,
    check_pjrt,
    check_sources,
)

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

_OF_ONE_WHEEL = (
    *(check_duplicates, check_paths, check_record),
    *(check_metadata, check_licenses, check_requires_python, check_entry_points),
    *(check_platform_tag, check_python_abi),
    *(check_executable_stack, check_gpu_driver, check_leaked_symbols),
)
_OF_WHAT_WAS_ASKED = (check_gpu_code, check_runs_on)
_AMONG_OTHERS = (
    check_needed_libraries,
    *(check_partners, check_pjrt, check_sources, check_file_conflicts, check_ffi_version),
)


def verify_wheels(
    wheels: Mapping[Path, Expectations], *, strict: bool = False, ignore: Collection[str] = ()
) -> Report:
    """Never raises for a bad wheel, and runs nothing from one."""
    facts = {path: read_facts(path) for path in wheels}
    findings = [defect.of(path) for path in wheels for defect in _defects(path, facts, wheels)]
    return Report(facts, strict=strict, ignored=ignore).adding(findings)


def _defects(
    path: Path, facts: Mapping[Path, WheelFacts], asked: Mapping[Path, Expectations]
) -> Iterator[Defect]:
    wheel = facts[path]
    yield from wheel.defects
    if not wheel.is_readable:
        return
    peers = [each for each in facts.values() if asked[each.path] == asked[path]]
    others = [each for each in facts.values() if each is not wheel and each.name]
    for check in _OF_ONE_WHEEL:
        yield from check(wheel)
    for check_asked in _OF_WHAT_WAS_ASKED:
        yield from check_asked(wheel, asked[path], peers)
    for check_among in _AMONG_OTHERS:
        yield from check_among(wheel, others)
