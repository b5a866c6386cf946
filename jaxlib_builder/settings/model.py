"""What the user asked for. Flags, variables, files, their schema and their docs follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from jaxlib_builder.targets import cuda
from jaxlib_builder.targets.accelerator import CUDA, ONEAPI, ROCM, Vendor, vendors_of_wheels
from jaxlib_builder.targets.cpu import CpuFeatures
from jaxlib_builder.targets.lists import split_list
from jaxlib_builder.targets.python import Python

WheelType = Literal["snapshot", "release", "nightly", "custom"]

# The value of --prebuilt_xla when it names no folder.
PUBLISHED = "true"

T = TypeVar("T")
_MAJORS = " or ".join(cuda.DEFAULT_RELEASES)


class Form(Enum):
    """How a setting's text is read, where its Python type does not say. See values.py."""

    WHEELS = auto()
    PYTHONS = auto()
    ACCELERATORS = auto()
    WORDS = auto()
    FOLDER = auto()
    OUTPUT_FOLDER = auto()
    FOLDER_OR_OFF = auto()
    FOLDER_OR_SWITCH = auto()
    PROGRAM = auto()
    SCOPED_PROGRAM = auto()


Words = Annotated[str | None, Form.WORDS]
Folder = Annotated[Path | None, Form.FOLDER]
Program = Annotated[Path | None, Form.PROGRAM]


class About(NamedTuple):
    """How a setting is presented. A `jax_only` one means nothing in a kernel workspace."""

    help: str
    metavar: str | None = None
    jax_only: bool = False
    # The vendor whose wheels alone it affects.
    vendor: Vendor | None = None

    @property
    def full_help(self) -> str:
        return f"{self.help} JAX checkouts only." if self.jax_only else self.help


def _setting(
    default: T,
    help: str,
    metavar: str | None = None,
    *,
    jax_only: bool = False,
    vendor: Vendor | None = None,
) -> T:
    return field(default=default, metadata={"about": About(help, metavar, jax_only, vendor)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One field per flag. None leaves the choice to the workspace or the host."""

    wheels: Annotated[tuple[str, ...], Form.WHEELS] = _setting(
        ("jaxlib",), "The wheels to build together, such as jaxlib,jax-cuda-plugin.", "A,B"
    )
    python_version: Annotated[str | None, Form.PYTHONS] = _setting(
        None, "The Pythons to build or test for, such as 3.12,3.13-ft. Default: this one.", "LIST"
    )
    output_path: Annotated[Path | None, Form.OUTPUT_FOLDER] = _setting(
        None, "Where the wheels go. Default: dist in the workspace.", "DIR"
    )
    editable: bool = _setting(False, "Write folders for `pip install -e`, not wheels.")
    debug_symbols: bool = _setting(
        False, "Write a kernel project's debug symbols beside its wheels. Default: only in release."
    )
    prebuilt_xla: Annotated[str | None, Form.FOLDER_OR_SWITCH] = _setting(
        None,
        "Compile only the kernels, over the last release's wheels or those in DIR.",
        "[DIR]",
        jax_only=True,
    )

    wheel_type: WheelType | None = _setting(None, "How to stamp the version, by JAX's rules.")
    wheel_build_date: str | None = _setting(
        None, "The stamp's date. Default: today for nightly, the commit's for custom.", "DATE"
    )
    wheel_git_hash: str | None = _setting(None, "The commit of a custom stamp.", "HASH")
    wheel_version_suffix: str | None = _setting(
        None, "The end of a release or custom version, such as rc1.", "TEXT"
    )

    target_cpu_features: CpuFeatures = _setting(
        "release", "release: AVX on x86_64. native: all that this CPU has. default: none."
    )
    target_cpu: Words = _setting(
        None, "The CPU to cross-compile for, such as aarch64. `release` takes a list.", "CPU"
    )
    disable_mkl_dnn: bool = _setting(False, "Leave out the MKL code paths.")
    clang_path: Program = _setting(None, "A local clang to compile with.", "FILE")
    local_xla_path: Folder = _setting(
        None, "An XLA checkout to use in place of the pinned one.", "DIR", jax_only=True
    )

    cuda_version: str | None = _setting(None, "The CUDA release, such as 12.9.", "X.Y", vendor=CUDA)
    cuda_major_version: str | None = _setting(
        None,
        f"{_MAJORS}. Default: that of --cuda_version, or {cuda.DEFAULT_MAJOR}.",
        "X",
        vendor=CUDA,
    )
    cuda_compute_capabilities: Words = _setting(
        None,
        "sm_N or N.N for machine code, compute_N for that and PTX; local; all.",
        "LIST",
        vendor=CUDA,
    )
    cuda_path: Folder = _setting(None, "A local CUDA toolkit to compile with.", "DIR", vendor=CUDA)
    build_cuda_with_clang: bool = _setting(
        False, "Compile device code with clang, not nvcc.", vendor=CUDA
    )
    keep_cuda_options: bool = _setting(
        False, "Set the CUDA options even with no CUDA wheel, so that the cache holds."
    )
    cudnn_version: str | None = _setting(
        None, "The cuDNN release.", "X.Y.Z", jax_only=True, vendor=CUDA
    )
    nccl_version: str | None = _setting(
        None, "The NCCL release.", "X.Y.Z", jax_only=True, vendor=CUDA
    )
    disable_nccl: bool = _setting(False, "Build without NCCL.", jax_only=True)

    rocm_path: Folder = _setting(None, "The ROCm installation.", "DIR", vendor=ROCM)
    rocm_version: str | None = _setting(
        None, "The ROCm version, such as 6 or 6.4.", "X", vendor=ROCM
    )
    rocm_amdgpu_targets: Words = _setting(
        None, "AMD GPUs, such as gfx90a,gfx942.", "LIST", vendor=ROCM
    )

    oneapi_version: str | None = _setting(
        None, "The oneAPI release.", "X.Y", jax_only=True, vendor=ONEAPI
    )
    oneapi_intelgpu_targets: Words = _setting(
        None, "Intel GPUs.", "LIST", jax_only=True, vendor=ONEAPI
    )

    bazel_path: Program = _setting(None, "The Bazel to use.", "FILE")
    config: tuple[str, ...] = _setting(
        (), "One more Bazel config, such as asan for the sanitizers. Repeatable.", "NAME"
    )
    bazel_options: tuple[str, ...] = _setting((), "One more Bazel option. Repeatable.", "OPTION")
    bazel_startup_options: tuple[str, ...] = _setting(
        (), "One more Bazel startup option. Repeatable.", "OPTION"
    )
    jobs: int | None = _setting(
        None, "Actions to run at once. Default: what the CPUs and the memory allow.", "N"
    )
    refresh_path: bool = _setting(
        False, "Take this shell's PATH and LD_LIBRARY_PATH, not the first build's.", jax_only=True
    )
    offline: bool = _setting(False, "Download nothing; fail if something is missing.")

    disk_cache: Annotated[str | None, Form.FOLDER_OR_OFF] = _setting(
        None, "The disk cache's folder; empty turns it off. Default: one per user.", "DIR"
    )
    disk_cache_size: str | None = _setting(None, "The disk cache's bound, such as 20G.", "SIZE")
    remote_cache: str | None = _setting(None, "An HTTP or gRPC cache.", "URL")
    remote_cache_read_only: bool = _setting(False, "Upload nothing to the remote cache.")
    remote_executor: str | None = _setting(None, "A Remote Execution API service.", "URL")
    remote_header: tuple[str, ...] = _setting(
        (), "A secret header for the cache and the executor. Repeatable.", "NAME=VALUE"
    )
    credential_helper: Annotated[str | None, Form.SCOPED_PROGRAM] = _setting(
        None, "Bazel's credential helper.", "[HOST=]FILE"
    )

    skip_checks: bool = _setting(False, "Skip preflight.")
    no_verify: bool = _setting(False, "Publish the wheels without verifying them.")
    detailed_timestamped_log: bool = _setting(False, "Show Bazel's output, each line timed.")

    use_new_wheel_build_rule: bool = _setting(
        False, "Use `bazel build` in JAX 0.5.3 to 0.7.0. Deprecated after those.", jax_only=True
    )
    use_clang: str | None = _setting(None, "Deprecated: clang is the only compiler.", "[BOOL]")
    gcc_path: Program = _setting(None, "Deprecated: clang is the only compiler.", "FILE")

    # Where each value that is not a default came from: "flag", or a variable's or file's name.
    sources: Mapping[str, str] = field(default_factory=dict, compare=False)

    def source_of(self, name: str) -> str:
        return self.sources.get(name, "default")

    def python_versions(self, running: str) -> tuple[Python, ...]:
        """Returns the Pythons to build for, which by default is the running one."""
        named = running if self.python_version is None else self.python_version
        return tuple(map(Python, split_list(named) or (named,)))

    @property
    def vendors(self) -> list[Vendor]:
        """The vendors whose options the build needs."""
        return vendors_of_wheels([*self.wheels, *[CUDA.plugin] * self.keep_cuda_options])

    def cuda_major(self, default: str = cuda.DEFAULT_MAJOR) -> str:
        return (self.cuda_version or "").partition(".")[0] or self.cuda_major_version or default


class Setting(NamedTuple):
    """The description of one field of `Settings`."""

    name: str
    annotation: Any
    default: object
    about: About

    @property
    def type(self) -> Any:
        return get_args(self.annotation)[0] if self.form else self.annotation

    @property
    def form(self) -> Form | None:
        return get_args(self.annotation)[1] if get_origin(self.annotation) is Annotated else None


SETTINGS = {
    each.name: Setting(each.name, each.type, each.default, each.metadata["about"])
    for each in fields(Settings)
    if each.metadata
}
