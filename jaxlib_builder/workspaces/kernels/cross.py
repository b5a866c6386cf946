"""Sets up a cross build, whose wheels are for another CPU than this machine's."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.bazel.sanitizers import ASAN
from jaxlib_builder.errors import Problem
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.locks import find_lock, host_platform
from jaxlib_builder.targets.accelerator import ROCM
from jaxlib_builder.targets.platform import Platform, kernel_platform_named
from jaxlib_builder.workspaces.kernels.setup import Setup


def set_up_target(setup: Setup, settings: Settings, root: Path) -> Settings:
    """Chooses the wheels' platform. Returns the settings, with a cross build's output folder."""
    setup.host = setup.target = host_platform(setup.store.host)
    if settings.target_cpu:
        with setup.collecting_problems():
            setup.target = kernel_platform_named(settings.target_cpu)
    if not setup.is_cross:
        return settings
    target = setup.target
    setup.problems += _refusals(settings, target)
    setup.use(find_lock("sysroot", platform=target))
    setup.variables["HERMETIC_TARGET_CPU"] = target.machine
    # --cpu names Bazel's output folder, so the objects of a native build stay where they are.
    setup.options += (
        f"--platforms=@jaxlib_builder//toolchains/cc:linux_{target.machine}",
        f"--cpu={target.bazel_cpu}",
    )
    # pip refuses `dist/*.whl` if one of those wheels is for another CPU.
    return replace(settings, output_path=settings.output_path or root / "dist" / target.machine)


def _refusals(settings: Settings, target: Platform) -> Iterator[Problem]:
    if settings.editable:
        yield Problem(
            f"An --editable folder is imported on this machine, which is not {target}.",
            "Leave out --editable or --target_cpu.",
        )
    if ASAN in settings.config:
        yield Problem(
            f"The sanitizers have no build for {target}.",
            f"Leave out --config={ASAN} or --target_cpu.",
        )
    if ROCM in settings.vendors:
        yield Problem(
            f"ROCm has no build for {target}.",
            f"Leave {ROCM.plugin} out of --wheels, or leave out --target_cpu.",
        )
