"""Each member has a place of its own, inside the installed tree."""

import posixpath
import re
from collections.abc import Iterator

from jaxlib_builder.verify.check import Defect
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.wheels.layout import AMBIGUOUS_CHARACTERS, installed_path

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_SCHEMES = ("purelib", "platlib", "headers", "scripts", "data")


def check_duplicates(wheel: WheelFacts) -> Iterator[Defect]:
    advice = "Pack each file once. Installers differ in which copy they keep."
    owners: dict[str, str] = {}
    for member in wheel.listing:
        if member.endswith("/"):
            continue
        place = posixpath.normpath(installed_path(member))
        if owners.get(place) == member:
            yield Defect("duplicate-member", member, "is in the archive more than once", advice)
        elif place in owners:
            yield Defect("duplicate-member", member, f"is installed over {owners[place]}", advice)
        owners[place] = member
    for place in sorted(owners.keys() & set(map(posixpath.dirname, owners))):
        yield Defect("duplicate-member", owners[place], "is both a file and a folder", advice)


def check_paths(wheel: WheelFacts) -> Iterator[Defect]:
    advice = "Do not install this wheel. Pack it again from plain files inside one tree."
    for member in dict.fromkeys(wheel.listing):
        top, *below = parts = re.split(r"[/\\]", member)
        if _ABSOLUTE.match(member) or ".." in parts:
            yield Defect("unsafe-path", member, "leaves the tree that it is installed in", advice)
        elif not member or AMBIGUOUS_CHARACTERS.search(member):
            message = "has a name that installers read in different ways"
            yield Defect("unsafe-path", member, message, advice)
        elif member in wheel.members and wheel.members[member].is_symlink:
            message = "is a symbolic link, which installers turn into a text file or follow"
            yield Defect("unsafe-path", member, message, advice)
        elif top.endswith(".data") and below and below[0] and below[0] not in _SCHEMES:
            message = f"is in none of the folders that installers know: {', '.join(_SCHEMES)}"
            yield Defect("unsafe-path", member, message, "Move it into one of them.")
