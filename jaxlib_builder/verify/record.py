"""RECORD lists exactly the wheel's members, with their true hashes and sizes."""

from collections.abc import Iterator

from jaxlib_builder.verify.check import Expectations, Finding
from jaxlib_builder.verify.facts import WheelFacts


def check_record(wheel: WheelFacts, _: Expectations) -> Iterator[Finding]:
    if wheel.record_member not in wheel.members:
        yield Finding("record", wheel.record_member, "is missing")
        return
    for member, actual in wheel.members.items():
        if member not in wheel.record:
            yield Finding("record", member, "is in the wheel but not in RECORD")
        elif member != wheel.record_member and wheel.record[member] != actual:
            yield Finding("record", member, "differs from its hash or size in RECORD")
    for member in sorted(wheel.record.keys() - wheel.members.keys()):
        yield Finding("record", member, "is in RECORD but not in the wheel")
