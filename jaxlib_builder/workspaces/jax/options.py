"""The one option set of a build. Each option that changes an action is the one build.py gives."""

from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.bazel.startup import named_rc_files, option_placing_outputs
from jaxlib_builder.plan import ClangChoice
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import ChosenClang
from jaxlib_builder.targets import cuda, rocm
from jaxlib_builder.targets.accelerator import CUDA, ONEAPI, ROCM
from jaxlib_builder.targets.platform import (
    LINUX_AARCH64,
    LINUX_X86_64,
    PLATFORMS,
    Platform,
    is_x86_64,
)
from jaxlib_builder.targets.python import Python
from jaxlib_builder.workspaces.jax.checkout import Checkout

_FROM_STUBS = "cuda_libraries_from_stubs"

HERMETIC_CLANG_MAJOR = 18
_NO_VNNI = "--define=xnn_enable_avxvnniint8=false"

CUDA_VERSION = "HERMETIC_CUDA_VERSION"
CUDA_CAPABILITIES = "HERMETIC_CUDA_COMPUTE_CAPABILITIES"
ROCM_TARGETS = "TF_ROCM_AMDGPU_TARGETS"
_ROCM_RC_FILE = "build/rocm/rocm.bazelrc"


def python_options(python: Python) -> Iterator[str]:
    yield f"--repo_env=HERMETIC_PYTHON_VERSION={python}"
    if python.is_free_threaded:
        yield "--@rules_python//python/config_settings:py_freethreaded=yes"


def own_options(
    checkout: Checkout, settings: Settings, host: Host, clang: ChosenClang | None
) -> Iterator[str]:
    """Yields the options that the settings stand for, before the user's own."""
    yield "--verbose_failures=true"
    if xla := settings.local_xla_path:
        yield f"--override_repository=xla={xla}"
        if checkout.script_mentions("--override_module=xla"):
            yield f"--override_module=xla={xla}"
    if settings.offline:
        yield "--experimental_repository_disable_download"
    if settings.disable_nccl:
        yield "--config=nonccl"
    yield from _compiler_options(checkout, clang, host, with_cuda=CUDA in settings.vendors)
    yield from _cpu_options(settings, host)
    if CUDA in settings.vendors:
        path, major = (clang.path, clang.major) if clang else (None, HERMETIC_CLANG_MAJOR)
        yield from _cuda_options(checkout, settings, path, major)
    if ROCM in settings.vendors:
        yield from _rocm_options(checkout, settings)
    if ONEAPI in settings.vendors:
        yield from _oneapi_options(checkout, settings)
    if clang:
        # After the ROCm config, which names a clang of its own.
        yield f"--action_env=CLANG_COMPILER_PATH={clang.path}"


def option_set(
    checkout: Checkout, settings: Settings, own: tuple[str, ...], startup: tuple[str, ...]
) -> OptionSet:
    """Returns our options, followed by the user's."""
    users = settings.bazel_options
    if CUDA in settings.vendors and checkout.rc.defines(_FROM_STUBS):
        # Even after the user's: a CI config of theirs turns the real libraries back on.
        stubs = f"--config={_FROM_STUBS}"
        users = (*(option for option in users if option != stubs), stubs)
    loaded = users_rc_files(checkout, settings)
    imports = tuple(
        f"%workspace%/{name}"
        for name in (_rocm_rc_files(checkout) if ROCM in settings.vendors else ())
        if checkout.root / name not in loaded
    )
    # All under `build`: what JAX's configs set there would override a `common` line.
    return OptionSet(startup=startup, build=own, imports=imports).followed_by(users)


def users_rc_files(checkout: Checkout, settings: Settings) -> list[Path]:
    names = named_rc_files(settings.bazel_startup_options)
    return [(checkout.root / name).resolve() for name in names]


def output_location(settings: Settings, host: Host) -> tuple[str, ...]:
    """Returns the option that moves Bazel's outputs, if the user has moved the tool's cache.

    Otherwise they stay in Bazel's own place, which may hold hours of work.
    """
    is_placed = option_placing_outputs(settings.bazel_startup_options)
    if is_placed or not host.environment.get("JAXLIB_BUILDER_CACHE_DIR"):
        return ()
    return (f"--output_user_root={host.cache_dir / 'bazel'}",)


def needs_local_clang(checkout: Checkout, settings: Settings, host: Host) -> bool:
    has_arm = checkout.script_mentions("is_linux_aarch64")
    served = (LINUX_X86_64, LINUX_AARCH64) if has_arm else (LINUX_X86_64,)
    is_served = checkout.has_hermetic_clang and host.platform in served
    return bool(settings.clang_path) or not is_served


def clang_choice(local: ChosenClang | None) -> ClangChoice:
    if local is None:
        return ClangChoice(HERMETIC_CLANG_MAJOR)
    return ClangChoice(local.major, None if local.lock else local.path)


def _compiler_options(
    checkout: Checkout, clang: ChosenClang | None, host: Host, *, with_cuda: bool
) -> Iterator[str]:
    major = (clang.major if clang else None) or HERMETIC_CLANG_MAJOR
    if clang:
        configs = ["clang_local"]
        if host.system == "Linux":
            configs = [*["cuda_clang_local"] * with_cuda, "linux_clang_local", *configs]
        yield from [f"--config={name}" for name in configs if checkout.rc.defines(name)][:1]
        yield f"--repo_env=CC={clang.path}"
        if clang.cxx and checkout.script_mentions("--repo_env=CXX="):
            yield f"--repo_env=CXX={clang.cxx}"
        yield f"--repo_env=BAZEL_COMPILER={clang.path}"
        by_version = checkout.script_mentions("clang_major_version >= 16")
        if major >= 16 if by_version else host.system != "Darwin":
            yield "--config=clang"
    if major < 19 and checkout.script_mentions(_NO_VNNI):
        yield _NO_VNNI


def named_platform(settings: Settings, host: Host) -> Platform | None:
    """Returns the platform that --target_cpu names, if Bazel needs to be told of it."""
    name = settings.target_cpu
    if not name or (name == LINUX_X86_64.machine and is_x86_64(host.machine)):
        return None
    by_machine = (each for each in PLATFORMS if each.system in (host.system, "Linux"))
    fitting = [each for each in by_machine if each.machine == name]
    fitting += (each for each in PLATFORMS if each.bazel_cpu == name)
    return fitting[-1] if fitting else None


def wheel_cpu(settings: Settings, host: Host) -> str:
    return (named_platform(settings, host) or host).machine


def _cpu_options(settings: Settings, host: Host) -> Iterator[str]:
    if named := named_platform(settings, host):
        yield f"--cpu={named.bazel_cpu}"
    target = wheel_cpu(settings, host)
    if not settings.disable_mkl_dnn:
        is_arm = target == LINUX_AARCH64.machine
        yield f"--config=mkl_{'aarch64_threadpool' if is_arm else 'open_source_only'}"
    is_windows = host.system == "Windows"
    # The AVX configs apply to the build's own tools too, so both CPUs must have it.
    if settings.target_cpu_features == "release" and is_x86_64(target) and is_x86_64(host.machine):
        yield "--config=avx_windows" if is_windows else "--config=avx_posix"
    elif settings.target_cpu_features == "native" and not is_windows:
        yield "--config=native_arch_posix"


def cuda_major(checkout: Checkout, settings: Settings) -> str:
    return settings.cuda_major(checkout.defaults.get("cuda_major_version", cuda.DEFAULT_MAJOR))


def rocm_version(checkout: Checkout, settings: Settings) -> str:
    return settings.rocm_version or checkout.defaults.get("rocm_version", "60")


def _cuda_options(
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


def _rocm_rc_files(checkout: Checkout) -> tuple[str, ...]:
    """Returns the rc file with the ROCm configs, where the .bazelrc does not import it."""
    is_apart = not checkout.rc.defines("rocm") and (checkout.root / _ROCM_RC_FILE).is_file()
    return (_ROCM_RC_FILE,) if is_apart else ()


def _rocm_options(checkout: Checkout, settings: Settings) -> Iterator[str]:
    rc = checkout.rc_with(*_rocm_rc_files(checkout))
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


def _oneapi_options(checkout: Checkout, settings: Settings) -> Iterator[str]:
    yield "--config=oneapi"
    version = settings.oneapi_version or checkout.defaults.get("oneapi_version")
    yield from _variables("repo_env", ONEAPI_VERSION=version)
    yield from _variables("action_env", TF_ONEAPI_INTELGPU_TARGETS=settings.oneapi_intelgpu_targets)


def _variables(flag: str, **values: object) -> Iterator[str]:
    return (f"--{flag}={name}={value}" for name, value in values.items() if value)
