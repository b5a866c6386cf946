"""Versions of toolkits and compilers that fail with JAX although its rules let them through."""

from collections.abc import Mapping
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from jaxlib_builder.targets.accelerator import CUDA


class Fault(NamedTuple):
    """Versions that fail together. The first one in `versions` is the one to change."""

    versions: Mapping[str, str]
    reason: str
    source: str
    is_sure: bool = True
    # A file and a text in it, without which a checkout does not have the fault.
    sign: tuple[str, str] | None = None
    # The JAX releases that can have it.
    releases: str = ""
    # A Bazel option that avoids it, and a pattern for the options that do.
    way_round: tuple[str, str] | None = None
    # It lies in a pinned dependency, so other pins may have mended it.
    is_in_a_dependency: bool = False
    # The only wheel that is sure to fail.
    wheel: str | None = None

    @property
    def part(self) -> str:
        return next(iter(self.versions))

    def strikes(self, used: Mapping[str, str]) -> bool:
        """Says whether a build with these versions, by what they are versions of, has the fault."""
        return all(
            part in used and used[part] in SpecifierSet(versions)
            for part, versions in self.versions.items()
        )


FAULTS = (
    Fault(
        {"cuda": "<12.1"},
        "JAX needs CUDA 12.1 or later when it starts",
        "_check_cuda_versions in JAX's sources",
    ),
    Fault(
        {"cuda": ">=12.1,<12.6.2"},
        "its sources call cusolverDnXsyevBatched, which came with CUDA 12.6.2",
        "jax-ml/jax#32166",
        sign=("jaxlib/gpu/solver_kernels_ffi.cc", "gpusolverDnXsyevBatched"),
        wheel=CUDA.plugin,
    ),
    Fault(
        {"cuda": ">=13"},
        "its sources use cuFFT error codes that CUDA 13 removed",
        "jax-ml/jax@39e03eefd3",
        sign=("jaxlib/gpu/gpu_kernel_helpers.cc", "CUFFT_INCOMPLETE_PARAMETER_LIST"),
    ),
    Fault(
        {"cuda": "==12.6.3"},
        "its rules have no NCCL for that version",
        "openxla/xla#20948",
        releases="<0.5.0",
        way_round=("--repo_env=LOCAL_NCCL_PATH=DIR", "LOCAL_NCCL_PATH"),
        is_in_a_dependency=True,
    ),
    Fault(
        {"cudnn": "<9.1"},
        "its wheels require cuDNN 9.1 or later",
        "jax_plugins/cuda/plugin_setup.py",
        is_sure=False,
    ),
    Fault(
        {"cudnn": "<9.12", "cuda": ">=13"},
        "cuDNN for CUDA 13 begins with 9.12",
        "JAX's build/nvidia-requirements.txt",
    ),
    Fault(
        {"nvshmem": "<3.3.20", "cuda": ">=13"},
        "JAX moved to NVSHMEM 3.3.20 for CUDA 13",
        "the cuda_v13 config of JAX's .bazelrc",
        is_sure=False,
    ),
    # A check that every workspace has warns of older ones.
    Fault(
        {"clang": ">=15,<18"},
        "JAX is tested with clang 18 and does not support 16",
        "jax-ml/jax#26143",
        is_sure=False,
    ),
    Fault(
        {"clang": ">=19"},
        "its upb library turns a new warning of clang 19 into an error",
        "jax-ml/jax#27091",
        sign=(".bazelrc", "-Wno-gnu-offsetof-extensions"),
        releases="<=0.6.0",
        way_round=("--copt=-Wno-error=c23-extensions", "c23-extensions|=-Wno-error$|=-w$"),
        is_in_a_dependency=True,
    ),
)
