"""Chooses a project's FFI headers: those of the oldest jaxlib that its wheels admit."""

from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project.manifest import TABLE, Manifest
from jaxlib_builder.store.locks import Lock, find_lock, locked_versions
from jaxlib_builder.wheels.jaxlib_bound import lowest_allowed, ruling_out
from jaxlib_builder.wheels.project import Project


def oldest_jaxlib_of(project: Project, manifest: Manifest) -> Version:
    """Refuses one that is missing, that has no headers here, or that nobody could install."""
    oldest, locked = manifest.oldest_jaxlib or lowest_allowed(project), locked_versions("xla-ffi")
    if oldest is None:
        raise RefusedError(
            f"{project.path} declares no oldest jaxlib, which decides the FFI headers.",
            f'Require "jax>=0.6.2" or the like there, or set oldest_jaxlib in {TABLE}.',
        )
    if oldest < Version(locked[0]):
        raise RefusedError(
            f"{project.path} allows jaxlib {oldest}, which is too old for the FFI headers.",
            f"Require jaxlib>={locked[0]} or later there, or set oldest_jaxlib in {TABLE}.",
        )
    if oldest.major > Version(locked[-1]).major + 1:
        message = f"{project.path} asks for jaxlib {oldest}, and the newest known is {locked[-1]}."
        raise RefusedError(message, "Write the whole version, as in 0.8.2.")
    if requirement := ruling_out(project, oldest):
        message = f"{project.path} requires {requirement}, and its oldest jaxlib is {oldest}."
        raise RefusedError(message, "Change one of them: no JAX meets both.")
    return oldest


def ffi_headers(oldest: Version) -> Lock:
    """The newest that every jaxlib from `oldest` on can load."""
    loadable = [version for version in locked_versions("xla-ffi") if Version(version) <= oldest]
    return find_lock("xla-ffi", loadable[-1])
