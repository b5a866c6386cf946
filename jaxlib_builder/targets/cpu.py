"""The instruction sets that the compiler may use."""

import re
from collections.abc import Iterable
from typing import Literal

from jaxlib_builder.targets.platform import LINUX_X86_64, Platform

CpuFeatures = Literal["release", "native", "default"]

# toolchains/cc/compiler.bzl refuses a command that says `native` and does not define this.
NATIVE_CPU_MACRO = "JAXLIB_BUILDER_NATIVE_CPU"
# What `release` allows the compiler, as a wheel's build record names it.
RELEASE_FEATURES = frozenset({"sse3", "ssse3", "sse4_1", "sse4_2", "popcnt", "avx"})

# -mtune=native adds no instruction that another CPU lacks.
_NATIVE = re.compile(r"-m(arch|cpu)=native|--config=native_arch")
_CONFIGS: dict[CpuFeatures, tuple[str, ...]] = {
    "release": ("--config=avx_posix",),
    "native": ("--config=native_arch_posix",),
    "default": (),
}


def feature_options(features: CpuFeatures, platform: Platform = LINUX_X86_64) -> tuple[str, ...]:
    """Returns Bazel's options. A release for aarch64 needs none, since every such CPU has NEON."""
    if features == "release" and platform != LINUX_X86_64:
        return ()
    return _CONFIGS[features]


def asking_for_native(options: Iterable[str]) -> list[str]:
    """Returns those of Bazel's options that compile for this machine's own CPU."""
    return list(filter(_NATIVE.search, options))
