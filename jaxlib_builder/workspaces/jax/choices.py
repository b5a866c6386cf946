"""What the finished option set comes to: the toolkit, and the GPU code to be made."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import CudaChoice, RocmChoice
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.targets import cuda, rocm
from jaxlib_builder.workspaces.jax import accelerator_options as gpu

_READERS: dict[str, Callable[[str], object]] = {
    "cuda_version": cuda.resolve_version,
    "cuda_compute_capabilities": cuda.parse_capabilities,
    "rocm_amdgpu_targets": rocm.parse_targets,
}


def without_unreadable_values(settings: Settings) -> tuple[Settings, list[Problem]]:
    """Planning goes on with the defaults, so that every other problem is reported too."""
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
    if "cuda" not in gpu.accelerators_of(settings):
        return None
    listed, toolkit = variables.get(gpu.CUDA_CAPABILITIES), variables.get("LOCAL_CUDA_PATH")
    return CudaChoice(
        variables.get(gpu.CUDA_VERSION, ""),
        cuda.parse_capabilities(listed) if listed else (),
        "clang" if settings.build_cuda_with_clang else "nvcc",
        Path(toolkit) if toolkit else None,
    )


def rocm_choice(settings: Settings, variables: Mapping[str, str]) -> RocmChoice | None:
    if "rocm" not in gpu.accelerators_of(settings):
        return None
    listed, path = variables.get(gpu.ROCM_TARGETS), variables.get("ROCM_PATH")
    targets = rocm.parse_targets(listed) if listed else ()
    return RocmChoice(settings.rocm_version, targets, Path(path) if path else None)


def notes(settings: Settings, choice: CudaChoice | None) -> Iterator[str]:
    if choice and settings.cuda_version not in (None, choice.version):
        yield f"Using CUDA {choice.version} for --cuda_version={settings.cuda_version}."
