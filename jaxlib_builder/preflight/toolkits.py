"""The vendor folders that a JAX checkout is pointed at. Symbolic links are followed.

A kernel workspace reads its own while it plans, for their versions.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.store.staging import is_system_prefix
from jaxlib_builder.targets.cuda import release_of_toolkit

USUAL_ROCM = Path("/opt/rocm")

# By variable: the files without which the build fails, and the folders that JAX's rules link to.
_NVIDIA_LAYOUTS = {
    "LOCAL_CUDA_PATH": (("include/cuda.h", "bin/nvcc"), ("lib", "nvvm")),
    "LOCAL_CUDNN_PATH": (("include/cudnn.h",), ("lib",)),
    "LOCAL_NCCL_PATH": (("include/nccl.h",), ("lib",)),
    "LOCAL_NVSHMEM_PATH": (("include/nvshmem.h",), ("lib",)),
    "LOCAL_CCCL_PATH": ((), ()),
}


def nvidia_folders_are_complete(request: Request) -> Iterator[Problem]:
    if not (request.is_jax and request.plan.cuda):
        return
    staged = {str(library.folder) for library in request.plan.staged}
    for variable, (files, folders) in _NVIDIA_LAYOUTS.items():
        if not (value := request.variables.get(variable)) or value in staged:
            continue
        root = request.plan.workspace / value
        name = "--cuda_path" if root == request.settings.cuda_path else variable
        if fault := _fault_of(root, files):
            advice = f"Name a whole installation, or leave {name} out to have Bazel download one."
            yield Problem(f"{name} names {root}, which {fault}.", advice)
        elif is_system_prefix(root):
            yield Problem(
                f"{name} names {root}, whose include folder would hide the compiler's headers.",
                "Name a folder whose include, lib and bin link to that library's files alone.",
            )
        elif missing := [folder for folder in folders if not (root / folder).is_dir()]:
            yield warning(
                f"{name} names {root}, which has no {' and no '.join(missing)} folder.",
                "JAX's rules look there alone. Add a symbolic link, as from lib to lib64.",
            )
    yield from _version_problems(request)


def rocm_folder_is_complete(request: Request) -> Iterator[Problem]:
    if not (request.is_jax and request.plan.rocm):
        return
    named = rocm_folder_named(request)
    # Recent rules can download a ROCm, when variables with this prefix say which.
    if not named and any(name.startswith("ROCM_DISTRO") for name in request.variables):
        return
    root = named or USUAL_ROCM
    if fault := _fault_of(root, ("include/hip/hip_runtime.h",)):
        source = "--rocm_path" if request.settings.rocm_path else "ROCM_PATH"
        yield Problem(
            f"{f'{source} names' if named else 'ROCm is looked for in'} {root}, which {fault}.",
            "Install ROCm with its development packages, or name it with --rocm_path.",
            is_warning=not named,
        )


def rocm_folder_named(request: Request) -> Path | None:
    named = request.settings.rocm_path or request.variables.get("ROCM_PATH")
    planned = request.plan.rocm and request.plan.rocm.path
    return planned or (request.plan.workspace / named if named else None)


def _version_problems(request: Request) -> Iterator[Problem]:
    choice = request.plan.cuda
    if not (choice and choice.version and choice.local_toolkit):
        return
    release = release_of_toolkit(choice.local_toolkit)
    if release and (major := release.partition(".")[0]) != choice.version.partition(".")[0]:
        yield Problem(
            f"{choice.local_toolkit} holds CUDA {release}, and the build is set up for "
            f"{choice.version}.",
            f"Pass --cuda_version={release} or --cuda_major_version={major}.",
        )


def _fault_of(root: Path, files: Sequence[str]) -> str | None:
    """As the end of a sentence that begins with `root`."""
    if not root.is_dir():
        return "is a broken link" if root.is_symlink() else "is not a folder"
    missing = [
        f"{name} (a broken link)" if os.path.lexists(root / name) else name
        for name in files
        if not (root / name).exists()
    ]
    return f"lacks {' and '.join(missing)}" if missing else None
