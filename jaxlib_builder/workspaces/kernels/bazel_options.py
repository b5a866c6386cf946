"""Choices that packagers make through --bazel_options, in the spelling of JAX's rules."""

import os
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.sanitizers import ASAN, asks_for_asan, options_in_effect
from jaxlib_builder.settings.model import Settings


def adopting_bazel_options(settings: Settings, root: Path) -> Settings:
    """Returns the settings with the flag that each such option stands for. The option wins."""

    def given(variable: str) -> str | None:
        return last_value(settings.bazel_options, f"repo_env={variable}") or None

    def has(config: str) -> bool:
        return f"--config={config}" in settings.bazel_options

    cuda_path, rocm_path = given("LOCAL_CUDA_PATH"), given("ROCM_PATH")
    capabilities = given("HERMETIC_CUDA_COMPUTE_CAPABILITIES")
    return replace(
        _adopting_asan(settings, root),
        build_cuda_with_clang=has("build_cuda_with_clang") or settings.build_cuda_with_clang,
        cuda_compute_capabilities=capabilities or settings.cuda_compute_capabilities,
        cuda_path=root / cuda_path if cuda_path else settings.cuda_path,
        cuda_version=given("HERMETIC_CUDA_VERSION") or settings.cuda_version,
        disable_mkl_dnn=settings.disable_mkl_dnn and not has("mkl_open_source_only"),
        rocm_amdgpu_targets=given("TF_ROCM_AMDGPU_TARGETS") or settings.rocm_amdgpu_targets,
        rocm_path=root / rocm_path if rocm_path else settings.rocm_path,
    )


def _adopting_asan(settings: Settings, root: Path) -> Settings:
    """Notices `asan` in any rc file too, and keeps its wheels out of `dist/*.whl`."""
    startup, options = settings.bazel_startup_options, settings.bazel_options
    if not asks_for_asan(options_in_effect(root, ("bazel", *startup), options, os.environ)):
        return settings
    output_path = settings.output_path or root / "dist" / ASAN
    return replace(settings, config=(*settings.config, ASAN), output_path=output_path)
