"""The cells of a release. A cell is one accelerator, CPU and Python: a set that installs whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.config_file import ACCELERATOR_NAME
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.layers import unknown
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.sources import Sources
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.locks import locked_versions
from jaxlib_builder.targets.accelerator import CUDA, VENDORS, Accelerator, vendor_of_wheel
from jaxlib_builder.targets.lists import split_list
from jaxlib_builder.targets.platform import is_x86_64, kernel_platform_named
from jaxlib_builder.targets.python import Python
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.kernels import KernelWorkspace


@dataclass(frozen=True)
class Cell:
    accelerator: str
    python: str
    settings: Settings
    cpu: str
    has_cpu_in_name: bool = False

    @property
    def name(self) -> str:
        cpu = f"-{self.cpu}" if self.has_cpu_in_name else ""
        return f"{self.accelerator}{cpu}-py{self.python}"


@dataclass(frozen=True)
class Matrix:
    stamp: Stamp
    cells: tuple[Cell, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(cell.name for cell in self.cells)

    def select(self, patterns: Sequence[str]) -> tuple[Cell, ...]:
        """Returns the cells that match a name, glob, accelerator, CPU or Python, or else all."""
        for pattern in patterns:
            if not any(_matches(cell, pattern) for cell in self.cells):
                advice = f"The cells are {', '.join(self.names)}."
                raise unknown(f"--only={pattern} names no cell.", pattern, self.names, advice)
        chosen = (c for c in self.cells if any(_matches(c, pattern) for pattern in patterns))
        return tuple(chosen) if patterns else self.cells


def read_matrix(workspace: Workspace, sources: Sources, host: Host) -> Matrix:
    """Returns the cells, grouped by accelerator, since changing that rebuilds the most."""
    shared = sources.release_settings()
    stamp = Stamp.of(replace(shared, wheel_type=shared.wheel_type or "release"), workspace.root)
    accelerators = _accelerators(sources.release_accelerators(), shared)
    cells = []
    for accelerator in accelerators:
        settings = _stamped(sources.release_settings(str(accelerator)), stamp)
        settings = _narrowed(settings, accelerator, accelerators)
        settings = replace(settings, wheels=_wheels(workspace, settings, accelerator))
        cpus = _target_cpus(workspace, settings)
        for cpu, python in product(cpus, settings.python_versions(host.python_version)):
            if not re.fullmatch(r"[\w.-]+", python):
                raise RefusedError(f"{python!r} is no Python version.", "Check --python_version.")
            for_cell = replace(settings, python_version=python, target_cpu=cpu)
            cells.append(Cell(str(accelerator), python, for_cell, cpu or host.machine))
    # Cells are resumed and merged by name. A JAX checkout builds on any CPU under the same names.
    if isinstance(workspace, KernelWorkspace) or len({cell.cpu for cell in cells}) > 1:
        cells = [replace(cell, has_cpu_in_name=not is_x86_64(cell.cpu)) for cell in cells]
    return Matrix(stamp, tuple(cells))


def _target_cpus(workspace: Workspace, settings: Settings) -> Sequence[str | None]:
    """Returns each CPU that --target_cpu names, once. If it names none, the list holds None."""
    names = split_list(settings.target_cpu or "")
    if isinstance(workspace, KernelWorkspace):
        return list(dict.fromkeys(kernel_platform_named(name).machine for name in names)) or [None]
    if odd := [name for name in names if not re.fullmatch(r"\w+", name)]:
        raise RefusedError(f"{odd[0]!r} is no CPU.", "Check --target_cpu.")
    return list(dict.fromkeys(names)) or [None]


def _matches(cell: Cell, pattern: str) -> bool:
    word = Python.parse(pattern.lower())
    parts = (cell.accelerator, cell.cpu, cell.python)
    return fnmatchcase(cell.name, word) or word in parts


def _accelerators(named: str | None, settings: Settings) -> list[Accelerator]:
    """Returns those named, or else those of --wheels. Sorted by name, the CPU comes first."""
    vendors = [vendor.name for vendor in map(vendor_of_wheel, settings.wheels) if vendor]
    words = split_list((named or "").lower()) or vendors or ["cpu"]
    default_cuda = str(Accelerator(CUDA, settings.cuda_major()))
    return list(map(_parse, sorted({default_cuda if w == CUDA.name else w for w in words})))


def _parse(name: str) -> Accelerator:
    if ACCELERATOR_NAME.fullmatch(name) and (accelerator := Accelerator.parse(name)):
        return accelerator
    cudas = {str(Accelerator(CUDA, each.partition(".")[0])) for each in locked_versions(CUDA.name)}
    known = ["cpu", *sorted(cudas), *(vendor.name for vendor in VENDORS if vendor != CUDA)]
    advice = f"Choose from {', '.join(known)}."
    raise unknown(f"There is no accelerator named {name!r}.", name, known, advice)


def _stamped(settings: Settings, stamp: Stamp) -> Settings:
    """Applies the stamp that all cells share, so that a release has one version."""
    kind: Any = stamp.type  # Preflight refuses an unknown type.
    if settings.prebuilt_xla:
        _refuse_unasked_prebuilt_xla(settings)
        kind = None if kind == "release" else kind  # The base decides the version.
    return replace(
        stamp.fixed_in(settings),
        wheel_type=kind,
        wheel_version_suffix=stamp.custom_suffix or None,
        editable=False,
        no_verify=False,
    )


def _refuse_unasked_prebuilt_xla(settings: Settings) -> None:
    """Keeps a setting that is meant for daily builds from deciding what is released."""
    if (source := settings.source_of("prebuilt_xla")) != "flag":
        raise RefusedError(
            f"{source} sets prebuilt_xla, and a release over a prebuilt XLA must be asked for.",
            "Pass --prebuilt_xla=false to build XLA too, or --prebuilt_xla to release such wheels.",
        )


def _narrowed(
    settings: Settings, accelerator: Accelerator, accelerators: list[Accelerator]
) -> Settings:
    """Resets the settings that are meant for the matrix's other accelerators."""
    kept = {None, accelerator.vendor, CUDA if settings.keep_cuda_options else None}
    others = [name for name, setting in SETTINGS.items() if setting.about.vendor not in kept]
    if accelerator.vendor == CUDA:
        settings = replace(settings, cuda_major_version=accelerator.major)
        version_is_for = Accelerator(CUDA, settings.cuda_major())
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


def _wheels(workspace: Workspace, settings: Settings, accelerator: Accelerator) -> tuple[str, ...]:
    """Returns the cell's share of --wheels, or the usual wheels where that names none."""
    if not settings.wheels:
        raise RefusedError("--wheels is empty.", "Name some, or leave it out.")
    asked = () if settings.source_of("wheels") == "default" else settings.wheels
    wheels: list[str] = []
    for vendor in dict.fromkeys([None, accelerator.vendor]):
        main, extra = (vendor.plugin, vendor.pjrt) if vendor else (JAXLIB, "jax")
        named = [name for name in asked if vendor_of_wheel(name) == vendor]
        has_extra = extra in workspace.targets and not settings.prebuilt_xla
        wheels += named or ([main, extra] if has_extra else [main])
    return tuple(wheels)
