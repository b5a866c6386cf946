"""Reads the toolkits, GPU architectures and XLA that a finished option set chooses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import ClangChoice, CudaChoice, RocmChoice, XlaChoice
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import ChosenClang
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import cuda, rocm
from jaxlib_builder.targets.accelerator import CUDA, ROCM
from jaxlib_builder.workspaces.jax import options, pinned_rules
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.limits import DOWNLOADS, TESTED_CLANG, Limits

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


def with_whole_versions(checkout: Checkout, settings: Settings) -> tuple[Settings, list[str]]:
    """Completes versions such as 12.5 to ones that the checkout accepts, with a note for each."""
    if CUDA not in settings.vendors:
        return settings, []
    limits = Limits(checkout, settings.bazel_options)
    configs = ("--config=cuda", f"--config=cuda{options.cuda_major(checkout, settings)}")
    variables = checkout.rc.repository_variables([*configs, *settings.bazel_options])
    defaults = checkout.rc.repository_variables(configs)
    whole: dict[str, Any] = {}
    notes = []
    for part, download in DOWNLOADS.items():
        if not (download.setting and (asked := getattr(settings, download.setting))):
            continue
        default, known = defaults.get(download.variable, ""), limits.accepted(part)
        if part == "cuda":
            known = (*pinned_rules.table()[-1].newest[part], *known)
            version = cuda.resolve_version(asked, default, known)
        elif variables.get(download.local_variable):
            continue
        else:
            fitting = (each for each in (default, *reversed(known)) if each.startswith(f"{asked}."))
            version = next(fitting, asked)
        whole[download.setting] = version
        used = last_value(settings.bazel_options, f"repo_env={download.variable}") or version
        if used != asked:
            notes.append(f"Using {download.title} {used} for --{download.setting}={asked}.")
    return replace(settings, **whole), notes


def cuda_choice(
    settings: Settings, variables: Mapping[str, str], limits: Limits
) -> CudaChoice | None:
    if CUDA not in settings.vendors:
        return None
    listed, toolkit = variables.get(options.CUDA_CAPABILITIES), variables.get("LOCAL_CUDA_PATH")
    changes = (settings.cuda_version, settings.cuda_compute_capabilities, toolkit)
    is_overridden = any(changes) or any("HERMETIC_CUDA_" in o for o in settings.bazel_options)
    version = variables.get(options.CUDA_VERSION, "")
    return CudaChoice(
        version,
        cuda.parse_capabilities(listed) if listed else (),
        "clang" if settings.build_cuda_with_clang else "nvcc",
        Path(toolkit) if toolkit else None,
        is_own_default=not (is_overridden or settings.build_cuda_with_clang),
        proven_clang=TESTED_CLANG if limits.is_own("cuda", version) else 0,
        accepted_versions=limits.accepted("cuda"),
        accepted_clangs=tuple(map(int, limits.accepted("clang"))),
    )


def clang_choice(local: ChosenClang | None, variables: Mapping[str, str]) -> ClangChoice:
    """Returns the local clang, or else the hermetic one, which LLVM_VERSION may choose."""
    named = version_numbers(variables.get("LLVM_VERSION"))
    return ClangChoice(named[0]) if named and not local else options.clang_choice(local)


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
