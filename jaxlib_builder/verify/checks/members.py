"""Checks that each member has a safe place of its own, and that RECORD lists it truly."""

import posixpath
import re
from collections.abc import Iterator

from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.wheels.layout import AMBIGUOUS_CHARACTERS, SIGNATURES, installed_path
from jaxlib_builder.wheels.record import Entry

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_SCHEMES = ("purelib", "platlib", "headers", "scripts", "data")

_RECORD_ADVICE = (
    "If the change was meant, unpack the wheel and run `jaxlib-builder pack`; else rebuild it."
)


def check_duplicates(wheel: WheelFacts) -> Iterator[Defect]:
    advice = "Pack each file once. Installers differ in which copy they keep."
    owners: dict[str, str] = {}
    for member in wheel.listing:
        if member.endswith("/"):
            continue
        if (place := posixpath.normpath(installed_path(member))) == member:
            place = member  # One copy of each name is enough.
        if owners.get(place) == member:
            yield Defect("duplicate-member", member, "is in the archive more than once", advice)
        elif place in owners:
            yield Defect("duplicate-member", member, f"is installed over {owners[place]}", advice)
        owners[place] = member
    for place in sorted(owners.keys() & (place.rpartition("/")[0] for place in owners)):
        yield Defect("duplicate-member", owners[place], "is both a file and a folder", advice)


def check_paths(wheel: WheelFacts) -> Iterator[Defect]:
    advice = "Do not install this wheel. Pack it again from plain files inside one tree."
    for member in dict.fromkeys(wheel.listing):
        if _ABSOLUTE.match(member) or (".." in member and ".." in re.split(r"[/\\]", member)):
            yield Defect("unsafe-path", member, "leaves the tree that it is installed in", advice)
        elif not member or AMBIGUOUS_CHARACTERS.search(member):
            message = "has a name that installers read in different ways"
            yield Defect("unsafe-path", member, message, advice)
        elif member in wheel.members and wheel.members[member].is_symlink:
            message = "is a symbolic link, which installers turn into a text file or follow"
            yield Defect("unsafe-path", member, message, advice)
        elif misplaced := _misplaced_data(member, wheel.dist_info):
            yield Defect("unsafe-path", member, misplaced, "Move it, and pack the wheel again.")


def _misplaced_data(member: str, dist_info: str) -> str | None:
    if ".data/" not in member:
        return None
    top, *below = member.split("/")
    if not (top.endswith(".data") and below and below[0]):
        return None
    if below[0] not in _SCHEMES or len(below) == 1:
        return f"is in none of the folders that installers know: {', '.join(_SCHEMES)}"
    if dist_info and top.lower() != (own := dist_info.removesuffix("dist-info") + "data").lower():
        return f"is not in {own}, and uv installs no other .data folder"
    if below[0] == "scripts" and len(below) > 2:
        return "is in a folder below scripts, which uv refuses"
    return None


def check_record(wheel: WheelFacts) -> Iterator[Defect]:
    if wheel.record is None:
        return
    unhashed = {f"{wheel.dist_info}/{file}" for file in ("RECORD", *SIGNATURES)}
    for member, actual in wheel.members.items():
        if actual.record_mismatch and member not in unhashed:
            yield Defect("record", member, actual.record_mismatch, _RECORD_ADVICE)
    unmatched = {member for member in wheel.record if member not in wheel.members}
    for member in sorted(unmatched.difference(wheel.listing)):
        yield Defect("record", member, "is in RECORD but not in the wheel", _RECORD_ADVICE)


def record_mismatch(listed: Entry | None, actual: Entry) -> str | None:
    """Says how RECORD is wrong about a member. `actual` is empty for an unreadable one."""
    if listed == actual:
        return None
    if listed is None:
        return "is in the wheel but not in RECORD"
    if not actual.hash:
        return None  # Damaged, which is a finding already.
    if listed.hash.partition("=")[0] != actual.hash.partition("=")[0]:
        return "has no hash in RECORD that is as strong as sha256"
    if listed.size not in ("", actual.size):
        return f"differs from its size in RECORD: it has {actual.size} bytes, not {listed.size}"
    if listed.hash.rstrip("=") != actual.hash:
        return "differs from its hash in RECORD"
    return None


CHECKS = Checks(
    order=10,
    ids=("archive", "limits", "duplicate-member", "unsafe-path", "record"),
    of_wheel=(check_duplicates, check_paths, check_record),
)
