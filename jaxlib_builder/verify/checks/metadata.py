"""Checks that the file name, the `.dist-info` folder, WHEEL and METADATA agree."""

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, canonicalize_version

from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import Headers, WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.verify.matching import interpreters_of
from jaxlib_builder.wheels.dist_info import spdx_expression
from jaxlib_builder.wheels.layout import WheelName

_LONGEST_FILE_NAME = 255
_ADVICE = "Renaming a wheel is not enough: build it again, or use `jaxlib-builder retag`."


def check_metadata(wheel: WheelFacts) -> Iterator[Defect]:
    if not (wheel.name and wheel.dist_info):
        return
    distribution, _, version = wheel.dist_info.removesuffix(".dist-info").rpartition("-")
    problems = {
        "": _name_mismatches(wheel.name, distribution, version),
        "/METADATA": _metadata_faults(wheel.name, wheel.metadata),
        "/WHEEL": _wheel_file_faults(wheel.name, wheel.wheel_file),
    }
    for file, messages in problems.items():
        yield from (Defect("metadata", wheel.dist_info + file, m, _ADVICE) for m in messages)


def check_licenses(wheel: WheelFacts) -> Iterator[Defect]:
    """Warns of licence fields that break PEP 639. Such a wheel installs, but PyPI refuses it."""
    headers = wheel.metadata or {}
    if version_numbers("".join(headers.get("metadata-version", []))) < (2, 4):
        return
    problems = [
        f"names the licence file {name}, which is not in {wheel.dist_info}/licenses"
        for name in headers.get("license-file", [])
        if f"{wheel.dist_info}/licenses/{name}" not in wheel.members
    ] + [
        f"has the License-Expression {text!r}, which is not a valid one"
        for text in headers.get("license-expression", [])
        if not spdx_expression(text)
    ]
    advice = "Correct the project's license and license-files, or PyPI will refuse the wheel."
    for problem in problems:
        yield Defect("metadata", f"{wheel.dist_info}/METADATA", problem, advice, "warning")


def check_requires_python(wheel: WheelFacts) -> Iterator[Defect]:
    member, advice = f"{wheel.dist_info}/METADATA", "Correct the project's requires-python."
    for text in (wheel.metadata or {}).get("requires-python", []):
        try:
            allowed = SpecifierSet(text)
        except ValueError:
            yield Defect("requirements", member, f"has an invalid Requires-Python: {text}", advice)
            continue
        for python in (each.python for each in interpreters_of(wheel) if each.is_exact):
            if not python.meets(allowed):
                message = f"requires Python {text}, but the wheel is for {python}"
                yield Defect("requirements", member, message, advice)


def _name_mismatches(name: WheelName, distribution: str, version: str) -> Iterator[str]:
    if canonicalize_name(distribution) != name.distribution:
        yield f"has the name {distribution!r}, but the file name says {name.distribution}"
    if canonicalize_version(version[:_LONGEST_FILE_NAME]) != canonicalize_version(name.version):
        yield f"has the version {version!r}, but the file name says {name.version}"


def _metadata_faults(name: WheelName, headers: Headers | None) -> Iterator[str]:
    if headers is None:
        return
    keys = ("Metadata-Version", "Name", "Version")
    if wrong := [key for key in keys if len(headers.get(key.lower(), [])) != 1]:
        yield f"must have exactly one {wrong[0]}"
        return
    if not re.fullmatch(r"[12]\.\d+", declared := headers["metadata-version"][0]):
        yield f"has the unknown Metadata-Version {declared!r}"
    yield from _name_mismatches(name, headers["name"][0], headers["version"][0])


def _wheel_file_faults(name: WheelName, headers: Headers | None) -> Iterator[str]:
    if headers is None:
        return
    if not re.fullmatch(r"1\.\d+", "".join(headers.get("wheel-version", []))):
        yield "has no Wheel-Version that installers support"
    if (build := "".join(headers.get("build", []))) != name.build:
        yield f"has the build number {build!r}, but the file name says {name.build!r}"
    listed = headers.get("tag", [])
    try:
        # A compressed set multiplies out, so a long one is refused unread.
        agrees = all(len(text) < _LONGEST_FILE_NAME for text in listed) and name.tags == {
            tag for text in listed[:256] for tag in parse_tag(text)
        }
    except ValueError:
        agrees = False
    if not agrees:
        promised = ", ".join(sorted(map(str, name.tags)))
        yield f"has the tags {', '.join(listed) or '(none)'}, but the file name says {promised}"


CHECKS = Checks(
    order=20,
    ids=("metadata", "requirements"),
    of_wheel=(check_metadata, check_licenses, check_requires_python),
)
