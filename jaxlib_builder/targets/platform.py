"""Operating systems and CPUs, with the names that Bazel, conda and NVIDIA give them."""

import re
from typing import NamedTuple

from jaxlib_builder.errors import RefusedError


class Platform(NamedTuple):
    """An operating system and a CPU. `system` is as `uname` has it, and `machine` as wheels do."""

    system: str
    machine: str
    bazel_cpu: str
    conda_subdir: str
    # The folder under `targets/` in a CUDA toolkit.
    cuda_target: str | None = None

    def __str__(self) -> str:
        return f"{self.system} {self.machine}"


LINUX_X86_64 = Platform("Linux", "x86_64", "k8", "linux-64", "x86_64-linux")
LINUX_AARCH64 = Platform("Linux", "aarch64", "aarch64", "linux-aarch64", "sbsa-linux")

# Those that JAX builds for.
PLATFORMS = (
    LINUX_X86_64,
    LINUX_AARCH64,
    Platform("Linux", "ppc64le", "ppc", "linux-ppc64le"),
    Platform("Darwin", "arm64", "darwin_arm64", "osx-arm64"),
    Platform("Darwin", "x86_64", "darwin_x86_64", "osx-64"),
)

# Those that kernel wheels can be built for. toolchains/platform.bzl lists the same.
KERNEL_PLATFORMS = (LINUX_X86_64, LINUX_AARCH64)

# The machine that the locked compilers and tools run on.
LOCKED_PLATFORM = LINUX_X86_64

_OTHER_NAMES = {"64": "x86_64", "amd64": "x86_64", "arm64": "aarch64", "x64": "x86_64"}


def kernel_platform_named(text: str) -> Platform:
    """Returns the platform that a --target_cpu means, such as aarch64, ARM64 or linux/amd64."""
    name = re.sub(r"^linux_", "", re.sub(r"[-/]", "_", text.strip().lower()))
    for platform in KERNEL_PLATFORMS:
        if _OTHER_NAMES.get(name, name) in (platform.machine, platform.bazel_cpu):
            return platform
    raise RefusedError(
        f"--target_cpu={text!r} is not a CPU that kernel wheels can be built for.",
        f"Choose {' or '.join(each.machine for each in KERNEL_PLATFORMS)}, both for Linux.",
    )


def is_x86_64(machine: str) -> bool:
    """Says whether a CPU, as Python's `platform.machine()` names it, is a 64-bit x86."""
    return machine in (LINUX_X86_64.machine, "AMD64")
