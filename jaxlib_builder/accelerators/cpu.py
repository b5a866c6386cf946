"""Instruction sets for x86_64."""

from jaxlib_builder.settings.model import CpuFeatures

_CONFIGS: dict[CpuFeatures, tuple[str, ...]] = {
    "release": ("--config=avx_posix",),
    "native": ("--config=native_arch_posix",),
    "default": (),
}


def feature_options(features: CpuFeatures) -> tuple[str, ...]:
    return _CONFIGS[features]
