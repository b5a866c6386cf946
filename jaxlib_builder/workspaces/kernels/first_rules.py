"""A fork of the first release keeps that release's rules and .bazelrc, which know fewer choices."""

from dataclasses import replace
from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp


def fitted_to_the_rules(settings: Settings, stamp: Stamp, root: Path) -> Settings:
    """Leaves MKL out for such a fork, and refuses what its rules would ignore or misread."""
    rules = root / "toolchains"
    if not (rules / "cuda" / "gpu_library.bzl").is_file():
        return settings
    cuda = settings.cuda_version or settings.cuda_major_version or "12"
    choices = {
        "--build_cuda_with_clang": settings.build_cuda_with_clang,
        "--clang_path": settings.clang_path,
        "a free-threaded Python": (settings.python_version or "").endswith("-ft"),
        "a local CUDA toolkit": settings.cuda_path,
        "a version stamp": stamp.type,
        f"CUDA {cuda}": cuda != "12" and not cuda.startswith("12.9"),
    }
    if unknown := [name for name, chosen in choices.items() if chosen]:
        raise RefusedError(
            f"The rules in {rules} are too old for {' and '.join(unknown)}.",
            "Merge a later jaxlib-builder into this fork, or do without.",
        )
    return replace(settings, disable_mkl_dnn=True)
