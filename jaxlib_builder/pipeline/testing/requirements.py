"""What a project's tests need beside its wheels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from packaging.dependency_groups import CyclicDependencyGroup, DependencyGroupResolver
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project import KernelProject
from jaxlib_builder.settings.toml import read_toml

_TEST_NAMES = ("test", "tests", "testing")
_JAX_NAMES = ("jax", "jaxlib")
_GROUP_FAULTS: dict[type, str] = {
    CyclicDependencyGroup: "includes itself",
    LookupError: "includes a group that is not defined",
    InvalidRequirement: "has an entry that is not a requirement",
}


@dataclass(frozen=True)
class Requirements:
    """The requirements to give to pip (`asked`), and those that the wheel brings (`implied`).

    `oldest_jax` is None when the newest jax is wanted.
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
        """Says whether jax and jaxlib may both have `version`, under a Python such as 3.12."""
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
    """Returns the bounds on jax from the extra named jax, or else the first extra with any."""
    found = filter(None, map(_on_jax, (extras.get("jax", []), *extras.values())))
    # Without jax's own extras, which bring gigabytes of GPU libraries.
    return [
        Requirement(f"{each.name}{each.specifier}{f'; {each.marker}' if each.marker else ''}")
        for each in next(found, [])
    ]


def _through_extras(
    asked: Iterable[Requirement], project: str, extras: Mapping[str, list[Requirement]]
) -> Iterator[Requirement]:
    """Yields the requirements that references such as `project[plots]` stand for."""
    waiting, left = list(asked), dict(extras)
    while waiting:
        requirement = waiting.pop()
        if canonicalize_name(requirement.name) == canonicalize_name(project):
            names = map(canonicalize_name, requirement.extras)
            found = [each for name in names for each in left.pop(name, [])]
            waiting += found
            yield from found


def _group(name: str, groups: Mapping[str, Any]) -> tuple[Requirement, ...]:
    try:
        return DependencyGroupResolver(groups).resolve(name)
    except ExceptionGroup as errors:
        error = errors.exceptions[0]
        fault = _GROUP_FAULTS.get(type(error), "is not a list of requirements")
        message = f"The dependency group {name!r} {fault}."
        advice = "Correct [dependency-groups] in pyproject.toml."
        raise RefusedError(message, advice, details=str(error)) from None
