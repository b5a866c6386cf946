"""The host side of a kernel workspace: its compiler, instruction sets, MKL and Python."""

from pathlib import Path

from jaxlib_builder.bazel.cache.options import cpu_identity
from jaxlib_builder.bazel.sanitizers import ASAN, options_in_effect, runtime_variables
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import ClangChoice
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import choose_local_clang
from jaxlib_builder.store.locks import Lock, find_lock, locked_versions
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import cpu
from jaxlib_builder.targets.platform import LOCKED_PLATFORM, Platform
from jaxlib_builder.targets.python import Python
from jaxlib_builder.workspaces.kernels.setup import Setup

_COMPILERS = ".*Compile|CppLink"
_PYTHON_LOCKS = {False: "python", True: "python-ft"}


def set_up_clang(setup: Setup, settings: Settings, host: Host) -> ClangChoice:
    """Chooses the host compiler. With a local one, the sysroot and linker stay the locked ones."""
    lock = find_lock("clang", platform=setup.host)
    setup.use(lock)
    setup.configure("clang")
    if ASAN in settings.config:
        setup.use(find_lock("sanitizers", platform=setup.host))
        variables = runtime_variables(setup.store.path_of(lock))
        setup.options += (f"--test_env={name}={value}" for name, value in variables.items())
    if not settings.clang_path:
        return ClangChoice(locked_clang_major())
    clang = choose_local_clang(settings, host)
    setup.use_local("HERMETIC_CLANG_LOCAL_PATH", clang.path)
    setup.compile_here(_COMPILERS)
    return ClangChoice(clang.major, clang.path)


def locked_clang_major() -> int:
    return version_numbers(find_lock("clang").version)[0]


def set_up_features(setup: Setup, settings: Settings, host: Host, root: Path) -> None:
    setup.options += cpu.feature_options(settings.target_cpu_features, setup.target)
    launcher = ("bazel", *settings.bazel_startup_options)
    given = (*setup.options, *settings.bazel_options)
    native = cpu.asking_for_native(options_in_effect(root, launcher, given, host.environment))
    if native and setup.is_cross:
        asked = "--target_cpu_features=native" if settings.target_cpu_features == "native" else None
        setup.problems.append(
            Problem(
                f"{asked or native[0]} describes this CPU, and the build is for {setup.target}.",
                "Leave it out, or name a CPU, as in --bazel_options=--copt=-mcpu=neoverse-v2.",
            )
        )
    elif native:
        # A cache key holds the word "native", and not what it meant.
        setup.options.append(f"--copt=-D{cpu.NATIVE_CPU_MACRO}=0x{cpu_identity()}")
        setup.compile_here(_COMPILERS)


def set_up_symbols(setup: Setup, settings: Settings) -> None:
    """Compiles with debug symbols, which stay in an editable library and go beside a wheel."""
    if settings.editable:
        setup.options += ("--copt=-g", "--strip=never")
    elif settings.debug_symbols:
        setup.options += ("--copt=-g", "--features=separate_debug_symbols")


def set_up_mkl(setup: Setup, settings: Settings) -> None:
    """Adds MKL's headers, on a platform that has MKL."""
    if not settings.disable_mkl_dnn and locked_versions("mkl", setup.target):
        setup.use(find_lock("mkl"))
        setup.configure("mkl_open_source_only")
    elif (option := "--config=mkl_open_source_only") in settings.bazel_options:
        setup.problems.append(
            Problem(f"MKL has no build for {setup.target}.", f"Leave out {option}.")
        )


def lock_of(python: Python, platform: Platform = LOCKED_PLATFORM) -> Lock:
    locked = [
        Python.of(number, is_free_threaded=is_free_threaded)
        for is_free_threaded, name in _PYTHON_LOCKS.items()
        for number in locked_versions(name, platform)
    ]
    if python not in locked:
        where = "" if platform == LOCKED_PLATFORM else f" on {platform}"
        raise RefusedError(
            f"There is no lock file for python {python!r}{where}, only for {', '.join(locked)}.",
            "Choose one with --python_version.",
        )
    return find_lock(_PYTHON_LOCKS[python.is_free_threaded], python.number, platform=platform)


def set_up_python(setup: Setup, python: Python) -> None:
    """Adds what a Python module is compiled with."""
    setup.variables["HERMETIC_PYTHON_VERSION"] = python
    if setup.is_cross:
        # It gives the headers. The host's Python still checks the syntax of the wheel's files.
        setup.use(lock_of(python, setup.target), "target_python")
    setup.use(lock_of(python, setup.host), "python")
    setup.use(find_lock("nanobind"))
