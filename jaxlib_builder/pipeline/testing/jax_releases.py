"""Asks pip's index which releases of JAX there are for an environment's Python."""

from contextlib import suppress

from packaging.version import Version

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.pipeline.testing.requirements import Requirements
from jaxlib_builder.verify.venv import Venv, VenvError

_LISTING = "Available versions: "


def oldest_allowed(venv: Venv, requirements: Requirements, python: str) -> Version:
    """A declared bound need not be a release, or one that has a wheel for this Python."""
    releases = _releases(venv, "jaxlib", "--only-binary=:all:")
    if allowed := [v for v in releases if requirements.allow_jax(v, python.removesuffix("-ft"))]:
        return min(allowed)
    raise BuilderError(
        f"No jaxlib that the project allows has a wheel for Python {python}.",
        "Choose another Python with --python_version.",
    )


def newer_releases(venv: Venv, installed: Version, python: str) -> list[str]:
    """A sentence for each reason why `installed` is not the newest jax."""
    notes = []
    with suppress(VenvError):  # An index that cannot say is no reason to stop.
        newest = max(_releases(venv, "jax", "--ignore-requires-python"), default=installed)
        reachable = max(_releases(venv, "jax"), default=newest) if newest > installed else newest
        if reachable > installed:
            notes.append(f"jax {reachable} is out, but the requirements hold jax at {installed}.")
        if newest > reachable:
            notes.append(
                f"jax {newest} is out, but not for Python {python}. "
                "To test on it, name a newer Python with --python_version."
            )
    return notes


def _releases(venv: Venv, name: str, *options: str) -> list[Version]:
    lines = venv.pip("index", "versions", name, *options)
    listings = (line.removeprefix(_LISTING) for line in lines if line.startswith(_LISTING))
    return [Version(text) for listing in listings for text in listing.split(", ")]
