"""The cells of a release. A cell is one accelerator and one Python: a set that installs whole."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.config_file import ACCELERATOR_NAME
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.layers import unknown
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.sources import Sources
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.targets.lists import split_list
from jaxlib_builder.targets.python import Python
from jaxlib_builder.workspaces import Workspace

_VENDORS = ("cuda", "rocm", "oneapi")
_ACCELERATORS = ("cpu", "cuda12", "cuda13", "rocm", "oneapi")


@dataclass(frozen=True)
class Cell:
    accelerator: str
    python: str
    settings: Settings

    @property
    def name(self) -> str:
        return f"{self.accelerator}-py{self.python}"


@dataclass(frozen=True)
class Matrix:
    stamp: Stamp
    cells: tuple[Cell, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(cell.name for cell in self.cells)

    def select(self, patterns: Sequence[str]) -> tuple[Cell, ...]:
        """A pattern is a cell's name, a glob, an accelerator or a Python. None selects them all."""
        for pattern in patterns:
            if not any(_matches(cell, pattern) for cell in self.cells):
                advice = f"The cells are {', '.join(self.names)}."
                raise unknown(f"--only={pattern} names no cell.", pattern, self.names, advice)
        chosen = (c for c in self.cells if any(_matches(c, pattern) for pattern in patterns))
        return tuple(chosen) if patterns else self.cells


def read_matrix(workspace: Workspace, sources: Sources, host: Host) -> Matrix:
    """Ordered by accelerator first: another accelerator changes far more than another Python."""
    shared = sources.release_settings()
    stamp = Stamp.of(replace(shared, wheel_type=shared.wheel_type or "release"), workspace.root)
    accelerators = _accelerators(sources.release_accelerators(), shared)
    cells = []
    for accelerator in accelerators:
        settings = _stamped(sources.release_settings(accelerator), stamp)
        settings = _narrowed(settings, accelerator, accelerators)
        settings = replace(settings, wheels=_wheels(workspace, settings, accelerator))
        for python in settings.python_versions(host.python_version):
            if not re.fullmatch(r"[\w.-]+", python):
                raise RefusedError(f"{python!r} is no Python version.", "Check --python_version.")
            cells.append(Cell(accelerator, python, replace(settings, python_version=python)))
    return Matrix(stamp, tuple(cells))


def _matches(cell: Cell, pattern: str) -> bool:
    word = Python.parse(pattern.lower())
    return fnmatchcase(cell.name, word) or word in (cell.accelerator, cell.python)


def _vendor_of(name: str) -> str | None:
    """Of a wheel, an accelerator or a setting."""
    return next((vendor for vendor in _VENDORS if vendor in name), None)


def _cuda_major(settings: Settings) -> str:
    return (settings.cuda_version or settings.cuda_major_version or "12").partition(".")[0]


def _accelerators(named: str | None, settings: Settings) -> list[str]:
    words = split_list((named or "").lower())
    words = words or tuple(filter(None, map(_vendor_of, settings.wheels))) or ("cpu",)
    names = {f"cuda{_cuda_major(settings)}" if word == "cuda" else word for word in words}
    for name in sorted(names):
        if not ACCELERATOR_NAME.fullmatch(name):
            advice = f"Choose from {', '.join(_ACCELERATORS)}."
            raise unknown(f"There is no accelerator named {name!r}.", name, _ACCELERATORS, advice)
    # Sorted, the CPU comes first, and the order does not depend on how the list was written.
    return sorted(names)


def _stamped(settings: Settings, stamp: Stamp) -> Settings:
    """Every cell gets the same stamp, so that a release has one version."""
    kind: Any = stamp.type  # Preflight refuses one that is no type.
    return replace(
        stamp.fixed_in(settings),
        wheel_type=kind,
        wheel_version_suffix=stamp.custom_suffix or None,
        editable=False,
        no_verify=False,
    )


def _narrowed(settings: Settings, accelerator: str, accelerators: list[str]) -> Settings:
    """Leaves out the settings that are meant for the matrix's other accelerators."""
    vendor = _vendor_of(accelerator)
    kept = {None, vendor, "cuda" if settings.keep_cuda_options else None}
    others = [name for name in SETTINGS if _vendor_of(name.replace("cudnn", "cuda")) not in kept]
    if vendor == "cuda":
        settings = replace(settings, cuda_major_version=accelerator.removeprefix("cuda"))
        version_is_for = f"cuda{_cuda_major(settings)}"
        if version_is_for not in accelerators:
            raise RefusedError(
                f"cuda_version is {settings.cuda_version}, and the release is for {accelerator}.",
                f"Leave it out, or name {version_is_for} in --accelerators.",
            )
        if version_is_for != accelerator:
            others.append("cuda_version")
    defaults: dict[str, Any] = {name: SETTINGS[name].default for name in others}
    sources = {name: source for name, source in settings.sources.items() if name not in others}
    return replace(settings, **defaults, sources=sources)


def _wheels(workspace: Workspace, settings: Settings, accelerator: str) -> tuple[str, ...]:
    """Those of `wheels` that belong in the cell, or all that the workspace has for it."""
    if not settings.wheels:
        raise RefusedError("--wheels is empty.", "Name some, or leave it out.")
    asked = () if settings.source_of("wheels") == "default" else settings.wheels
    vendor = _vendor_of(accelerator)
    common = [name for name in asked if _vendor_of(name) is None]
    common = common or list(_usual(workspace, JAXLIB, "jax"))
    if vendor is None:
        return tuple(common)
    own = [name for name in asked if _vendor_of(name) == vendor]
    return (*common, *(own or _usual(workspace, f"jax-{vendor}-plugin", f"jax-{vendor}-pjrt")))


def _usual(workspace: Workspace, required: str, optional: str) -> Iterator[str]:
    yield required
    if optional in workspace.targets:
        yield optional
