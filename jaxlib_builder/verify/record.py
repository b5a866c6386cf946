"""RECORD lists exactly the wheel's members, with their true hashes and sizes."""

from collections.abc import Iterator

from jaxlib_builder.verify.check import Defect
from jaxlib_builder.verify.facts import MemberFacts, WheelFacts
from jaxlib_builder.wheels.layout import SIGNATURES
from jaxlib_builder.wheels.record import Entry

_ADVICE = (
    "If the change was meant, unpack the wheel and run `jaxlib-builder pack`; else rebuild it."
)


def check_record(wheel: WheelFacts) -> Iterator[Defect]:
    if wheel.record is None:
        return
    unhashed = {f"{wheel.dist_info}/{file}" for file in ("RECORD", *SIGNATURES)}
    for member, actual in wheel.members.items():
        if member not in unhashed and (problem := _problem(wheel.record.get(member), actual)):
            yield Defect("record", member, problem, _ADVICE)
    for member in sorted(wheel.record.keys() - set(wheel.listing)):
        yield Defect("record", member, "is in RECORD but not in the wheel", _ADVICE)


def _problem(listed: Entry | None, actual: MemberFacts) -> str | None:
    if listed is None:
        return "is in the wheel but not in RECORD"
    if not actual.hash:
        return None  # Damaged, which is a finding already.
    if listed.hash.partition("=")[0] != actual.hash.partition("=")[0]:
        return "has no hash in RECORD that is as strong as sha256"
    if listed.size not in ("", str(actual.size)):
        return f"differs from its size in RECORD: it has {actual.size} bytes, not {listed.size}"
    if listed.hash.rstrip("=") != actual.hash:
        return "differs from its hash in RECORD"
    return None
