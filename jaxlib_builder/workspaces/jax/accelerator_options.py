"""The options that turn on CUDA, ROCm or oneAPI."""

from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.settings.model import Settings
from jaxlib_builder.targets import cuda, rocm
from jaxlib_builder.workspaces.jax.checkout import Checkout

NAMES = {"cuda": "CUDA", "rocm": "ROCm", "oneapi": "oneAPI"}
CUDA_VERSION = "HERMETIC_CUDA_VERSION"
CUDA_CAPABILITIES = "HERMETIC_CUDA_COMPUTE_CAPABILITIES"
ROCM_TARGETS = "TF_ROCM_AMDGPU_TARGETS"
_ROCM_RC_FILE = "build/rocm/rocm.bazelrc"


def accelerators_of(settings: Settings) -> list[str]:
    wanted = [*settings.wheels, *["cuda"] * settings.keep_cuda_options]
    return [name for name in NAMES if any(name in wheel for wheel in wanted)]


def cuda_major(checkout: Checkout, settings: Settings) -> str:
    if settings.cuda_version:
        return settings.cuda_version.partition(".")[0]
    return settings.cuda_major_version or checkout.defaults.get("cuda_major_version", "12")


def rocm_version(checkout: Checkout, settings: Settings) -> str:
    return settings.rocm_version or checkout.defaults.get("rocm_version", "60")


def cuda_options(
    checkout: Checkout, settings: Settings, clang: Path | None, clang_major: int | None
) -> Iterator[str]:
    by_major = f"cuda{cuda_major(checkout, settings)}"
    has_majors = checkout.rc.defines(by_major) or checkout.rc.defines("cuda12")
    config = f"--config={by_major if has_majors else 'cuda'}"
    yield config
    if clang:
        yield f"--action_env=CLANG_CUDA_COMPILER_PATH={clang}"
    yield f"--config=build_cuda_with_{'clang' if settings.build_cuda_with_clang else 'nvcc'}"
    version = checkout.rc.repository_variables([config]).get(CUDA_VERSION)
    if settings.cuda_version:
        version = cuda.resolve_version(settings.cuda_version, preferred=version)
        yield f"--repo_env={CUDA_VERSION}={version}"
    yield from _variables(
        "repo_env",
        HERMETIC_CUDNN_VERSION=settings.cudnn_version,
        HERMETIC_NCCL_VERSION=settings.nccl_version,
        LOCAL_CUDA_PATH=settings.cuda_path,
    )
    if asked := settings.cuda_compute_capabilities:
        device_clang = clang_major if settings.build_cuda_with_clang else None
        capabilities = cuda.parse_capabilities(asked, version or "", device_clang)
        # Always as sm_ and compute_: JAX's rules sort dotted numbers as text.
        yield f"--repo_env={CUDA_CAPABILITIES}={','.join(map(str, capabilities))}"


def rocm_rc_files(checkout: Checkout) -> tuple[str, ...]:
    """Newer checkouts define the ROCm configs in a file that their .bazelrc does not import."""
    is_apart = not checkout.rc.defines("rocm") and (checkout.root / _ROCM_RC_FILE).is_file()
    return (_ROCM_RC_FILE,) if is_apart else ()


def rocm_options(checkout: Checkout, settings: Settings) -> Iterator[str]:
    rc = checkout.rc_with(*rocm_rc_files(checkout))
    if rc.defines("rocm_base"):
        yield "--config=rocm_base"
    yield "--config=rocm"
    asked = settings.rocm_amdgpu_targets
    targets = asked and ",".join(rocm.parse_targets(asked))
    default = checkout.defaults.get("rocm_amdgpu_targets")
    yield from _variables(
        "action_env", ROCM_PATH=settings.rocm_path, TF_ROCM_AMDGPU_TARGETS=targets or default
    )
    # Where the config has a --repo_env of its own, only another one overrides it.
    if any(o.startswith(f"--repo_env={ROCM_TARGETS}=") for o in rc.expand(["--config=rocm"])):
        yield from _variables(
            "repo_env", ROCM_PATH=settings.rocm_path, TF_ROCM_AMDGPU_TARGETS=targets
        )


def oneapi_options(checkout: Checkout, settings: Settings) -> Iterator[str]:
    yield "--config=oneapi"
    version = settings.oneapi_version or checkout.defaults.get("oneapi_version")
    yield from _variables("repo_env", ONEAPI_VERSION=version)
    yield from _variables("action_env", TF_ONEAPI_INTELGPU_TARGETS=settings.oneapi_intelgpu_targets)


def _variables(flag: str, **values: object) -> Iterator[str]:
    return (f"--{flag}={name}={value}" for name, value in values.items() if value)
