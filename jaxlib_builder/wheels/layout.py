"""A wheel's file name, and where its members go when it is installed."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

# The signatures of RECORD, which it cannot list.
SIGNATURES = ("RECORD.jws", "RECORD.p7s")
# Installers treat these differently in a member's name.
AMBIGUOUS_CHARACTERS = re.compile(r"[\0-\x1f\\]")

_IN_SITE_PACKAGES = re.compile(r"[^/]+\.data/(?:pure|plat)lib/")
_ELSEWHERE = re.compile(r"[^/]+\.data/(?=(?:data|scripts)/)")


class WheelName(NamedTuple):
    """The parts of a wheel's file name. `distribution` is normalised, as in `jax-cuda12-plugin`."""

    distribution: str
    version: Version
    build: str
    tags: frozenset[Tag]

    @classmethod
    def parse(cls, file_name: str) -> Self:
        """Splits a file name. Raises ValueError for one that no wheel can have."""
        if not re.fullmatch(r"[\w.!+-]+", file_name, re.ASCII):
            raise ValueError(f"Invalid wheel filename (unexpected character): {file_name!r}")
        distribution, version, build, tags = parse_wheel_filename(file_name)
        return cls(distribution, version, file_name.split("-")[2] if build else "", tags)

    @property
    def platforms(self) -> list[str]:
        return sorted({tag.platform for tag in self.tags})


def compressed_tags(tags: Iterable[Tag]) -> str:
    """Returns the tags as a file name spells them, such as `py2.py3-none-any`."""
    columns = zip(*((tag.interpreter, tag.abi, tag.platform) for tag in tags), strict=True)
    return "-".join(".".join(sorted(set(column))) for column in columns)


def is_fit_for_a_wheel(name: str) -> bool:
    # Python stands a surrogate in for each byte that is not UTF-8.
    return not (AMBIGUOUS_CHARACTERS.search(name) or re.search("[\ud800-\udfff]", name))


def dist_info_folders(members: Iterable[str]) -> list[str]:
    folders = {member.partition("/")[0] for member in members if "/" in member}
    return sorted(folder for folder in folders if folder.endswith(".dist-info"))


def installed_path(member: str) -> str:
    """Returns a member's path in site-packages, or under `/scripts` or `/data` if it goes there."""
    if match := _IN_SITE_PACKAGES.match(member):
        return member[match.end() :]
    if match := _ELSEWHERE.match(member):
        return "/" + member[match.end() :]
    return member
