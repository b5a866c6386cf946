"""The one option set of a build: every option that changes an action is the one build.py gives."""

from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.bazel.startup import named_rc_files, option_placing_outputs
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import ChosenClang
from jaxlib_builder.workspaces.jax import accelerator_options as gpu
from jaxlib_builder.workspaces.jax import machine_options as machine
from jaxlib_builder.workspaces.jax.checkout import Checkout

_FROM_STUBS = "cuda_libraries_from_stubs"


def python_options(python_version: str) -> Iterator[str]:
    yield f"--repo_env=HERMETIC_PYTHON_VERSION={python_version}"
    if python_version.endswith("-ft"):
        yield "--@rules_python//python/config_settings:py_freethreaded=yes"


def own_options(
    checkout: Checkout, settings: Settings, host: Host, clang: ChosenClang | None
) -> Iterator[str]:
    accelerators = gpu.accelerators_of(settings)
    yield "--verbose_failures=true"
    if xla := settings.local_xla_path:
        yield f"--override_repository=xla={xla}"
        if checkout.script_mentions("--override_module=xla"):
            yield f"--override_module=xla={xla}"
    if settings.offline:
        yield "--experimental_repository_disable_download"
    if settings.disable_nccl:
        yield "--config=nonccl"
    yield from machine.compiler_options(checkout, clang, host, with_cuda="cuda" in accelerators)
    yield from machine.cpu_options(settings, host)
    if "cuda" in accelerators:
        path, major = (clang.path, clang.major) if clang else (None, machine.HERMETIC_CLANG_MAJOR)
        yield from gpu.cuda_options(checkout, settings, path, major)
    if "rocm" in accelerators:
        yield from gpu.rocm_options(checkout, settings)
    if "oneapi" in accelerators:
        yield from gpu.oneapi_options(checkout, settings)
    if clang:
        # After the ROCm config, which names a clang of its own.
        yield f"--action_env=CLANG_COMPILER_PATH={clang.path}"


def option_set(
    checkout: Checkout, settings: Settings, own: tuple[str, ...], startup: tuple[str, ...]
) -> OptionSet:
    accelerators = gpu.accelerators_of(settings)
    users = settings.bazel_options
    if "cuda" in accelerators and checkout.rc.defines(_FROM_STUBS):
        # Even after the user's: a CI config of theirs turns the real libraries back on.
        stubs = f"--config={_FROM_STUBS}"
        users = (*(option for option in users if option != stubs), stubs)
    loaded = users_rc_files(checkout, settings)
    imports = tuple(
        f"%workspace%/{name}"
        for name in (gpu.rocm_rc_files(checkout) if "rocm" in accelerators else ())
        if checkout.root / name not in loaded
    )
    # All under `build`: what JAX's configs set there would override a `common` line.
    return OptionSet(startup=startup, build=own, imports=imports).followed_by(users)


def users_rc_files(checkout: Checkout, settings: Settings) -> list[Path]:
    names = named_rc_files(settings.bazel_startup_options)
    return [(checkout.root / name).resolve() for name in names]


def output_location(settings: Settings, host: Host) -> tuple[str, ...]:
    """Bazel's own, which may hold hours of work, unless the user has moved the tool's cache."""
    is_placed = option_placing_outputs(settings.bazel_startup_options)
    if is_placed or not host.environment.get("JAXLIB_BUILDER_CACHE_DIR"):
        return ()
    return (f"--output_user_root={host.cache_dir / 'bazel'}",)
