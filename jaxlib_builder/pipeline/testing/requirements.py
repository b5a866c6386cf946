"""What a project's tests need beside its wheels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project import KernelProject
from jaxlib_builder.settings.toml import read_toml

_TEST_NAMES = ("test", "tests", "testing")
_JAX_NAMES = ("jax", "jaxlib")


@dataclass(frozen=True)
class Requirements:
    """pip is given `asked`, and finds `implied` in the project's wheel.

    `oldest_jax` is None when the newest is wanted.
    """

    asked: tuple[str, ...]
    implied: tuple[str, ...]
    oldest_jax: Version | None

    @classmethod
    def of(cls, project: KernelProject, *, oldest_jax: bool) -> Self:
        metadata = project.metadata.metadata
        extras = _by_name(metadata.optional_dependencies)
        groups = _by_name(read_toml(project.metadata.path).get("dependency-groups", {}))
        asked = [each for name in _TEST_NAMES for each in extras.get(name, ())]
        asked += (each for name in _TEST_NAMES if name in groups for each in _group(name, groups))
        implied = [*metadata.dependencies, *_through_extras(asked, metadata.name, extras)]
        if not _on_jax([*asked, *implied]):
            asked += _jax_of_extras(extras)
        return cls(
            tuple(sorted({*map(str, asked), "jax", f"jaxlib>={project.oldest_jaxlib}", "pytest"})),
            tuple(sorted(set(map(str, implied)))),
            project.oldest_jaxlib if oldest_jax else None,
        )

    def allow_jax(self, version: Version, python: str) -> bool:
        """Whether jax and jaxlib may both have that version, under a Python such as 3.12."""
        markers = {"python_version": python, "python_full_version": f"{python}.0"}
        bounds = _on_jax(map(Requirement, (*self.asked, *self.implied)))
        return all(
            version in b.specifier for b in bounds if not b.marker or b.marker.evaluate(markers)
        )


def _by_name(table: Mapping[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): entries for name, entries in table.items()}


def _on_jax(requirements: Iterable[Requirement]) -> list[Requirement]:
    return [each for each in requirements if canonicalize_name(each.name) in _JAX_NAMES]


def _jax_of_extras(extras: Mapping[str, list[Requirement]]) -> list[Requirement]:
    """The versions that the extra named jax allows, or else the first extra that names jax."""
    found = filter(None, map(_on_jax, (extras.get("jax", []), *extras.values())))
    # Without jax's own extras, which bring gigabytes of GPU libraries.
    return [
        Requirement(f"{each.name}{each.specifier}{f'; {each.marker}' if each.marker else ''}")
        for each in next(found, [])
    ]


def _through_extras(
    asked: Iterable[Requirement], project: str, extras: Mapping[str, list[Requirement]]
) -> Iterator[Requirement]:
    """What requirements such as `project[plots]` stand for."""
    waiting, left = list(asked), dict(extras)
    while waiting:
        requirement = waiting.pop()
        if canonicalize_name(requirement.name) == canonicalize_name(project):
            found = [
                r for name in requirement.extras for r in left.pop(canonicalize_name(name), [])
            ]
            waiting += found
            yield from found


def _group(
    name: str, groups: Mapping[str, Any], within: tuple[str, ...] = ()
) -> Iterator[Requirement]:
    def refusal(fault: str) -> RefusedError:
        advice = "Correct [dependency-groups] in pyproject.toml."
        return RefusedError(f"The dependency group {name!r} {fault}.", advice)

    if name in within:
        raise refusal("includes itself")
    if not isinstance(groups.get(name), list):
        raise refusal("is not a list" if name in groups else "is included, but not defined")
    for entry in groups[name]:
        if isinstance(entry, dict) and isinstance(entry.get("include-group"), str):
            yield from _group(canonicalize_name(entry["include-group"]), groups, (*within, name))
        else:
            try:
                yield Requirement(str(entry))
            except InvalidRequirement:
                raise refusal(f"has {entry!r}, which is not a requirement") from None
