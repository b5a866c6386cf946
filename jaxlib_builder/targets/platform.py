"""Operating systems and CPUs, with the names that Bazel, conda and NVIDIA give them."""

from typing import NamedTuple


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

# The one that the toolchains are locked for, and so the one that kernel wheels are built for.
LOCKED_PLATFORM = LINUX_X86_64


def is_x86_64(machine: str) -> bool:
    """Says whether a CPU, as Python's `platform.machine()` names it, is a 64-bit x86."""
    return machine in (LINUX_X86_64.machine, "AMD64")
