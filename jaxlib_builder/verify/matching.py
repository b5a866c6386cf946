"""Decides which wheels can be installed side by side."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import canonicalize_name

from jaxlib_builder.binaries.manylinux import LinuxPlatform
from jaxlib_builder.targets.accelerator import CUDA
from jaxlib_builder.targets.python import Python
from jaxlib_builder.verify.facts import WheelFacts

JAX_PLUGIN = re.compile(r"jax-(?P<accelerator>(?P<vendor>[a-z]+)\d*)-(?P<part>plugin|pjrt)")


class Interpreter(NamedTuple):
    """The CPython 3 that a tag names. For `abi3`, `is_exact` is false and `minor` is the oldest."""

    minor: int
    is_free_threaded: bool = False
    is_exact: bool = True

    @property
    def python(self) -> Python:
        return Python.of(f"3.{self.minor}", is_free_threaded=self.is_free_threaded)

    @property
    def abi(self) -> str:
        return f"cp3{self.minor}{'t' * self.is_free_threaded}"

    @staticmethod
    def of(tag: Tag) -> "Interpreter | None":
        if exact := re.fullmatch(r"cp3(\d+)(t?)[dm]*", tag.abi):
            return Interpreter(int(exact[1]), bool(exact[2]))
        if tag.abi == "abi3" and (oldest := re.fullmatch(r"cp3(\d+)", tag.interpreter)):
            return Interpreter(int(oldest[1]), is_exact=False)
        return None

    def accepts(self, other: "Interpreter") -> bool:
        if self.is_free_threaded != other.is_free_threaded:
            return False
        older, newer = sorted((self, other))
        return older.minor == newer.minor or not older.is_exact


def interpreters_of(wheel: WheelFacts) -> list[Interpreter]:
    return sorted(set(filter(None, map(Interpreter.of, wheel.tags))))


def are_for_different_gpus(wheels: Iterable[WheelFacts]) -> bool:
    return len({wheel.accelerator for wheel in wheels if wheel.accelerator.vendor}) > 1


def tags_overlap(first: WheelFacts, second: WheelFacts) -> bool:
    """Says whether some Python on some machine can install both wheels."""
    return any(_overlap(a, b) for a in first.tags for b in second.tags)


def version_conflict(wheel: WheelFacts, other: WheelFacts) -> str | None:
    """Returns the reason why `wheel` cannot work with that version of `other`, if there is one."""
    if not (wheel.name and other.name):
        return None
    version = other.name.version
    # At a release's tag, jax asks for that jaxlib, yet works with a snapshot build of it.
    accepted = [str(version), *([version.base_version] if wheel.distribution == "jax" else [])]
    if all(unmet := [unmet_requirement(wheel, other.distribution, v, other) for v in accepted]):
        return unmet[0]
    # JAX skips a CUDA plugin of another release, and says so only in a warning.
    if _is_released_with(wheel, other) and wheel.name.version.release != version.release:
        return f"works only with {other.distribution} {wheel.name.version.base_version}"
    return None


def unmet_requirement(
    wheel: WheelFacts, distribution: str, version: str, beside: WheelFacts | None = None
) -> str | None:
    for requirement in requirements_on(wheel, distribution, beside=beside):
        if not requirement.specifier.contains(version, prereleases=True):
            return f"requires {requirement.name}{requirement.specifier}"
    return None


def depends_on(wheel: WheelFacts, other: WheelFacts) -> bool:
    is_plugin = bool(JAX_PLUGIN.fullmatch(wheel.distribution))
    return wheel.distribution != other.distribution and (
        (is_plugin and other.distribution == "jaxlib")
        or _is_released_with(wheel, other)
        or any(requirements_on(wheel, other.distribution))
    )


def fit_together(first: WheelFacts, second: WheelFacts) -> bool:
    return (
        first.distribution != second.distribution
        and tags_overlap(first, second)
        and not (version_conflict(first, second) or version_conflict(second, first))
    )


def requirements_on(
    wheel: WheelFacts, distribution: str, extra: str = "", beside: WheelFacts | None = None
) -> Iterator[Requirement]:
    """Yields the wheel's requirements on a distribution that apply when installed with `extra`.

    Markers are judged for the oldest Python that can install both it and the wheel `beside` it.
    """
    oldest = [python for each in (wheel, beside) if each for python in interpreters_of(each)[:1]]
    for requirement in wheel.requirements:
        is_named = canonicalize_name(requirement.name) == distribution
        if is_named and _applies(requirement, max(oldest, default=None), extra):
            yield requirement


def _applies(requirement: Requirement, oldest: Interpreter | None, extra: str) -> bool:
    if not requirement.marker:
        return True
    environment = {"extra": extra}
    if oldest:
        version = oldest.python.number
        environment |= {"python_version": version, "python_full_version": f"{version}.0"}
    try:
        return requirement.marker.evaluate(environment)
    except (KeyError, ValueError):
        return False


def _is_released_with(wheel: WheelFacts, other: WheelFacts) -> bool:
    """Says whether `wheel` is a JAX CUDA plugin that must be of the same release as `other`.

    ROCm plugins have releases of their own, so only their requirements bind them.
    """
    plugin = JAX_PLUGIN.fullmatch(wheel.distribution)
    if not plugin or plugin["vendor"] != CUDA.name:
        return False
    partners = {"jaxlib", f"jax-{plugin['accelerator']}-pjrt"} - {wheel.distribution}
    return other.distribution in partners


def _overlap(first: Tag, second: Tag) -> bool:
    a, b = Interpreter.of(first), Interpreter.of(second)
    same_python = a.accepts(b) if a and b else True
    return same_python and (
        "any" in (first.platform, second.platform)
        or _kind_of_machine(first.platform) == _kind_of_machine(second.platform)
    )


def _kind_of_machine(platform: str) -> str:
    if linux := LinuxPlatform.parse(platform):
        return f"{'musl' if linux.libc == 'musl' else 'linux'} {linux.machine}"
    return "macosx" if platform.startswith("macosx") else platform
