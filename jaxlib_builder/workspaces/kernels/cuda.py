"""The CUDA toolkit, device compiler and architectures of a kernel workspace."""

from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.plan import ClangChoice, CudaChoice
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.locks import Lock, find_lock, locked_versions
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import cuda
from jaxlib_builder.workspaces.kernels.setup import Setup

_BEFORE_BLACKWELL = "sm_75,compute_80,compute_90"

_NVCC = {"nvcc": ("bin",), "cudafe++": ("bin",), "cicc": ("nvvm/bin",)}

# The repositories that each label of //libs needs. toolchains/cuda/libraries.bzl describes them.
_LIBRARIES = {
    "cublas": ("cuda-cublas",),
    "cuda_driver": ("cuda-driver",),
    "cudnn": ("cuda-cudnn",),
    "cufft": ("cuda-cufft",),
    "cupti": ("cuda-cupti",),
    "curand": ("cuda-curand",),
    "cusolver": ("cuda-cusolver", "cuda-cublas", "cuda-cusparse"),
    "cusparse": ("cuda-cusparse",),
    "nvrtc": ("cuda-nvrtc",),
    "nvtx": ("cuda-nvtx",),
}
# Any other repository has a lock of its own name.
_SHARED_LOCKS = {"cuda-cublas": "cuda-math", "cuda-cusolver": "cuda-math"}


def set_up_cuda(setup: Setup, settings: Settings, clang: ClangChoice) -> CudaChoice | None:
    release = None
    with setup.collecting_problems():
        release = (_use_local_toolkit if settings.cuda_path else _use_locked_toolkit)(
            setup, settings
        )
    if release is None:
        # Without a toolkit, their spelling is all that can be checked.
        cuda.parse_capabilities(settings.cuda_compute_capabilities or cuda.DEFAULT_CAPABILITIES)
        return None
    setup.use(_nearest_lock("cuda-math", release))
    for label in sorted(setup.named_libraries & _LIBRARIES.keys()):
        for repository in _LIBRARIES[label]:
            setup.use(_nearest_lock(_SHARED_LOCKS.get(repository, repository), release), repository)

    device_clang = _device_clang(setup, release, clang) if settings.build_cuda_with_clang else None
    asked = settings.cuda_compute_capabilities
    if asked is None:
        asked = _default_capabilities(release, device_clang)
    capabilities = cuda.parse_capabilities(asked, release, device_clang)
    setup.variables["HERMETIC_CUDA_COMPUTE_CAPABILITIES"] = ",".join(map(str, capabilities))

    choice = CudaChoice(
        release,
        capabilities,
        "clang" if settings.build_cuda_with_clang else "nvcc",
        settings.cuda_path,
        device_clang,
    )
    setup.configure("cuda", f"build_cuda_with_{choice.device_compiler}")
    return choice


def _asked_version(settings: Settings) -> str | None:
    """Returns the more exact of the two version flags, which must agree."""
    version, major = settings.cuda_version, settings.cuda_major_version
    if major is not None and major not in cuda.DEFAULT_RELEASES:
        raise RefusedError(
            f"--cuda_major_version={major!r} is not a CUDA that these rules build for.",
            f"Choose {' or '.join(cuda.DEFAULT_RELEASES)}.",
        )
    if version is None:
        return major
    cuda.resolve_version(version)  # Refuses what is no version.
    if major not in (None, version.partition(".")[0]):
        raise RefusedError(
            f"--cuda_version={version} and --cuda_major_version={major} disagree.",
            "Leave one of them out.",
        )
    return version


def _use_locked_toolkit(setup: Setup, settings: Settings) -> str:
    asked = _asked_version(settings) or cuda.DEFAULT_MAJOR
    release = cuda.DEFAULT_RELEASES.get(asked, cuda.release_of(asked))
    advice = "Choose one with --cuda_version, or name a local toolkit with --cuda_path."
    setup.use(find_lock("cuda", release, advice, setup.host))
    if setup.is_cross:
        # The compilers and headers serve every target, and the static runtime only one.
        setup.use(find_lock("cuda-runtime", release, advice, setup.target))
    if asked.count(".") > 1:
        setup.notes.append(f"Using the locked CUDA {release} for --cuda_version={asked}.")
    return release


def _parts_of_toolkit(setup: Setup) -> dict[str, tuple[str, ...]]:
    """Returns what a local toolkit needs, and where toolchains/cuda/repository.bzl looks for it."""
    target = f"targets/{setup.target.cuda_target}"
    includes = (f"{target}/include", "include")
    return {
        "cuda.h": includes,
        "cuda_runtime_api.h": includes,
        "libcudart_static.a": (f"{target}/lib", *(() if setup.is_cross else ("lib64", "lib"))),
        "libdevice.10.bc": ("nvvm/libdevice",),
        "fatbinary": ("bin",),
        "ptxas": ("bin",),
    }


def _use_local_toolkit(setup: Setup, settings: Settings) -> str:
    root = settings.cuda_path
    assert root is not None
    needed = _parts_of_toolkit(setup) | ({} if settings.build_cuda_with_clang else _NVCC)
    found = {name: _first(root, folders, name) for name, folders in needed.items()}
    header = found["cuda.h"]
    if missing := [f"{needed[name][-1]}/{name}" for name, path in found.items() if not path]:
        raise RefusedError(
            f"The CUDA toolkit in {root} lacks {', '.join(missing)}.",
            "Name a whole toolkit, such as /usr/local/cuda, or leave --cuda_path and "
            "LOCAL_CUDA_PATH out to use a locked one.",
        )
    assert header is not None
    release = _release_in(header)
    asked = _asked_version(settings)
    if asked and not f"{release}.".startswith(f"{cuda.release_of(asked)}."):
        raise RefusedError(
            f"CUDA {asked} was asked for, but the toolkit in {root} is {release}.",
            "Leave out --cuda_version and --cuda_major_version, or name another toolkit.",
        )
    setup.use_local("HERMETIC_CUDA_ROOT", root)
    return release


def _first(root: Path, folders: tuple[str, ...], name: str) -> Path | None:
    return next(filter(Path.is_file, (root / folder / name for folder in folders)), None)


def _release_in(header: Path) -> str:
    release = cuda.release_of_toolkit(header.parent.parent) or ""
    if release.partition(".")[0] not in cuda.DEFAULT_RELEASES:
        raise RefusedError(
            f"{header} is not from CUDA {' or '.join(cuda.DEFAULT_RELEASES)}.",
            "Name a toolkit that is, or leave --cuda_path out to use a locked one.",
        )
    return release


def _nearest_lock(name: str, release: str) -> Lock:
    """Returns a library's lock for the release, or for the nearest one of its major version."""
    major, minor = version_numbers(release)
    locked = {version_numbers(version): version for version in locked_versions(name)}
    nearest = min(locked, key=lambda each: (each[0] != major, abs(each[1] - minor)))
    return find_lock(name, locked[nearest])


def _device_clang(setup: Setup, release: str, host_clang: ClangChoice) -> int | None:
    """Chooses the clang for `.cu` files and returns its major. The host's predates CUDA 13."""
    if host_clang.path or release.startswith("12."):
        return host_clang.major
    lock = find_lock("cuda-clang", platform=setup.host)
    setup.use(lock)
    return version_numbers(lock.version)[0]


def _default_capabilities(release: str, device_clang: int | None) -> str:
    """Returns the default list. Where a compiler is too old for Blackwell, PTX serves it."""
    toolkit_is_old = version_numbers(release) < (12, 8)
    clang_is_old = device_clang is not None and device_clang < cuda.FIRST_CLANG["120"]
    return _BEFORE_BLACKWELL if toolkit_is_old or clang_is_old else cuda.DEFAULT_CAPABILITIES
