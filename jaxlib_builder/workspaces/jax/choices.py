"""Reads the toolkits, GPU architectures and XLA that a finished option set chooses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import CudaChoice, RocmChoice, XlaChoice
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.targets import cuda, rocm
from jaxlib_builder.targets.accelerator import CUDA, ROCM
from jaxlib_builder.workspaces.jax import options
from jaxlib_builder.workspaces.jax.checkout import Checkout

_READERS: dict[str, Callable[[str], object]] = {
    "cuda_version": cuda.resolve_version,
    "cuda_compute_capabilities": cuda.parse_capabilities,
    "rocm_amdgpu_targets": rocm.parse_targets,
}


def without_unreadable_values(settings: Settings) -> tuple[Settings, list[Problem]]:
    """Returns the settings with a default for each malformed value, and the problems found.

    Planning then goes on, so that every other problem is reported too.
    """
    problems = []
    unread: dict[str, Any] = {}
    for name, read in _READERS.items():
        try:
            if value := getattr(settings, name):
                read(value)
        except RefusedError as error:
            problems.append(error.problem)
            unread[name] = None
    return replace(settings, **unread), problems


def cuda_choice(settings: Settings, variables: Mapping[str, str]) -> CudaChoice | None:
    if CUDA not in settings.vendors:
        return None
    listed, toolkit = variables.get(options.CUDA_CAPABILITIES), variables.get("LOCAL_CUDA_PATH")
    changes = (settings.cuda_version, settings.cuda_compute_capabilities, toolkit)
    is_overridden = any(changes) or any("HERMETIC_CUDA_" in o for o in settings.bazel_options)
    return CudaChoice(
        variables.get(options.CUDA_VERSION, ""),
        cuda.parse_capabilities(listed) if listed else (),
        "clang" if settings.build_cuda_with_clang else "nvcc",
        Path(toolkit) if toolkit else None,
        is_own_default=not (is_overridden or settings.build_cuda_with_clang),
    )


def rocm_choice(settings: Settings, variables: Mapping[str, str]) -> RocmChoice | None:
    if ROCM not in settings.vendors:
        return None
    listed, path = variables.get(options.ROCM_TARGETS), variables.get("ROCM_PATH")
    targets = rocm.parse_targets(listed) if listed else ()
    return RocmChoice(settings.rocm_version, targets, Path(path) if path else None)


def xla_choice(checkout: Checkout, shared: Sequence[str]) -> XlaChoice:
    folder = last_value(shared, "override_repository=xla")
    path = checkout.root / folder.removeprefix("%workspace%/") if folder else None
    return XlaChoice(checkout.xla_revision, path)


def notes(settings: Settings, choice: CudaChoice | None) -> Iterator[str]:
    if choice and settings.cuda_version not in (None, choice.version):
        yield f"Using CUDA {choice.version} for --cuda_version={settings.cuda_version}."
