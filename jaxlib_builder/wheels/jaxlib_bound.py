"""The oldest jaxlib that a project's wheels work with, which decides their FFI headers."""

from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlib_builder.wheels.project import Project

# Each release of jax requires the jaxlib of its own version.
_NAMES = ("jax", "jaxlib")
_FLOORS, _CEILINGS = (">=", ">", "==", "~="), ("<=", "<", "==", "~=")


def lowest_allowed(project: Project) -> Version | None:
    """Returns the oldest jaxlib that the dependencies allow or, failing a bound there, an extra."""
    extras = map(_lower_bound, project.metadata.optional_dependencies.values())
    return _lower_bound(project.metadata.dependencies) or min(filter(None, extras), default=None)


def with_oldest_jaxlib(project: Project, oldest: Version) -> Project:
    """Returns the project with bounds added so that no install of it admits an older jaxlib."""
    plain, extras = project.metadata.dependencies, project.metadata.optional_dependencies

    def bounded(group: list[Requirement]) -> list[Requirement]:
        always = (each for each in group if not each.marker)
        is_loose = (_lower_bound(always) or Version("0")) < oldest
        return [*group, Requirement(f"jaxlib>={oldest}")] if is_loose else group

    with_jax = {name: bounded(group) for name, group in extras.items() if _on_jax(group)}
    if _on_jax(plain) or not with_jax:
        return project.changed(dependencies=bounded(plain))
    return project.changed(optional_dependencies=extras | with_jax)


def requirement_excluding(project: Project, oldest: Version) -> Requirement | None:
    """Returns a dependency, if any, that admits neither that version of JAX nor a later one."""
    for requirement in (each for each in _on_jax(project.metadata.dependencies) if not each.marker):
        ceilings = (each for each in requirement.specifier if each.operator in _CEILINGS)
        if any(oldest not in each and _version_of(each) <= oldest for each in ceilings):
            return requirement
    return None


def _version_of(specifier: Specifier) -> Version:
    return Version(specifier.version.removesuffix(".*"))


def _on_jax(requirements: Iterable[Requirement]) -> list[Requirement]:
    return [each for each in requirements if canonicalize_name(each.name) in _NAMES]


def _lower_bound(requirements: Iterable[Requirement]) -> Version | None:
    """Returns the oldest JAX allowed. Requirements with markers count as alternatives."""
    always: list[Version] = []
    sometimes: list[Version] = []
    for requirement in _on_jax(requirements):
        floors = (each for each in requirement.specifier if each.operator in _FLOORS)
        (sometimes if requirement.marker else always).extend(sorted(map(_version_of, floors))[-1:])
    return max(always + sorted(sometimes)[:1], default=None)
