"""The options that follow from the compiler and the CPU."""

from collections.abc import Iterator

from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import ClangChoice
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import ChosenClang
from jaxlib_builder.workspaces.jax.checkout import Checkout

HERMETIC_CLANG_MAJOR = 18
_X86 = ("x86_64", "AMD64")
_NO_VNNI = "--define=xnn_enable_avxvnniint8=false"
# Bazel's name for each CPU, and the wheel's.
_CPUS = {
    "aarch64": "aarch64",
    "darwin_arm64": "arm64",
    "darwin_x86_64": "x86_64",
    "k8": "x86_64",
    "ppc": "ppc64le",
}
_ALIASES = {"x86_64": "k8", "ppc64le": "ppc"}


def needs_local_clang(checkout: Checkout, settings: Settings, host: Host) -> bool:
    machines = ["x86_64", *["aarch64"] * checkout.script_mentions("is_linux_aarch64")]
    is_served = checkout.has_hermetic_clang and host.system == "Linux" and host.machine in machines
    return bool(settings.clang_path) or not is_served


def clang_choice(local: ChosenClang | None) -> ClangChoice:
    if local is None:
        return ClangChoice(HERMETIC_CLANG_MAJOR)
    return ClangChoice(local.major, None if local.lock else local.path)


def compiler_options(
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


def wheel_cpu(settings: Settings, host: Host) -> str:
    return _CPUS.get(_bazel_cpu(settings, host) or "", host.machine)


def cpu_options(settings: Settings, host: Host) -> Iterator[str]:
    if cpu := _bazel_cpu(settings, host):
        yield f"--cpu={cpu}"
    target = wheel_cpu(settings, host)
    if not settings.disable_mkl_dnn:
        yield f"--config=mkl_{'aarch64_threadpool' if target == 'aarch64' else 'open_source_only'}"
    is_windows = host.system == "Windows"
    # The AVX configs apply to the build's own tools too, so both CPUs must have it.
    if settings.target_cpu_features == "release" and target in _X86 and host.machine in _X86:
        yield "--config=avx_windows" if is_windows else "--config=avx_posix"
    elif settings.target_cpu_features == "native" and not is_windows:
        yield "--config=native_arch_posix"


def cpu_problems(settings: Settings, host: Host) -> Iterator[Problem]:
    if _bazel_cpu(settings, host) not in (None, *_CPUS):
        yield Problem(
            f"--target_cpu={settings.target_cpu} is not a CPU that JAX builds for.",
            f"Choose from {', '.join(sorted([*_CPUS, *_ALIASES]))}.",
        )
    if settings.target_cpu_features != "native":
        return
    if wheel_cpu(settings, host) != host.machine:
        yield Problem(
            f"--target_cpu_features=native describes this CPU, not {settings.target_cpu}.",
            "Use --target_cpu_features=release when cross-compiling.",
        )
    elif host.system == "Windows":
        yield Problem(
            "--target_cpu_features=native has no effect on Windows.",
            "Use --target_cpu_features=release for AVX.",
            is_warning=True,
        )


def _bazel_cpu(settings: Settings, host: Host) -> str | None:
    cpu = settings.target_cpu
    if not cpu or (cpu == "x86_64" and host.machine in _X86):
        return None
    if host.system == "Darwin" and f"darwin_{cpu}" in _CPUS:
        return f"darwin_{cpu}"
    return _ALIASES.get(cpu, cpu)
