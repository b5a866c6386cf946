"""A kernel workspace: one that builds kernel wheels with the rules in toolchains/."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.bazel.cache.options import CachedBuild
from jaxlib_builder.bazel.startup import read_bazel_pin
from jaxlib_builder.errors import RefusedError, did_you_mean
from jaxlib_builder.plan import (
    ClangChoice,
    Command,
    Plan,
    PlannedWheel,
    WorkspaceKind,
    state_dir_of,
)
from jaxlib_builder.project import KernelProject, read_project
from jaxlib_builder.project.manifest import read_manifest
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.settings.selectors import JAX_CHECKOUT_ONLY
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.choose import choose_bazel
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.limits import GIB
from jaxlib_builder.targets.accelerator import CUDA, ROCM
from jaxlib_builder.targets.cuda import gpu_code_of
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.workspaces.kernels import cpu, cross, cuda, project, rocm
from jaxlib_builder.workspaces.kernels.bazel_options import adopting_bazel_options
from jaxlib_builder.workspaces.kernels.checks import CHECKS
from jaxlib_builder.workspaces.kernels.installed_rules import with_installed_rules
from jaxlib_builder.workspaces.kernels.setup import Setup

_KIND = WorkspaceKind(
    "kernels",
    CHECKS,
    memory_per_job=GIB,
    writes_sbom=True,
    unused_settings=tuple(name for name, setting in SETTINGS.items() if setting.about.jax_only),
)


@dataclass(frozen=True)
class KernelWorkspace:
    root: Path
    project: KernelProject
    bazel_version: str | None

    @property
    def targets(self) -> Mapping[str, str]:
        return self.project.manifest.targets

    def plan(self, settings: Settings, host: Host) -> Plan:
        stamp = Stamp.of(settings, self.root)
        settings = adopting_bazel_options(settings, self.root)
        python = settings.python_versions(host.python_version)[0]
        bazel = choose_bazel(
            settings, host, self.bazel_version, prefer_path=False, workspace=self.root
        )
        setup = Setup(Store(host), problems=list(bazel.problems), notes=list(bazel.notes))
        setup.named_libraries = project.named_libraries(self.project)
        state_dir = state_dir_of(self.root, host)
        with setup.collecting_problems():
            self._refuse_unknown(settings.wheels)
        settings = replace(settings, wheels=tuple(s for s in settings.wheels if s in self.targets))

        settings = cross.set_up_target(setup, settings, self.root)
        clang = cpu.set_up_clang(setup, settings, host)
        self._set_up_toolchains(setup, settings, clang, stamp)
        _warn_of_flags_for_jax(setup, settings)

        files, generated = self.project.packages.files, self.project.generated_files
        plan = Plan(
            kind=_KIND,
            workspace=self.root,
            python_version=python,
            toolchains=tuple(filter(None, (bazel.lock, *setup.toolchains))),
            launcher=(*bazel.launcher, *settings.bazel_startup_options),
            locked_bazel=bazel.locked_folder,
            options=setup.option_set(bazel, settings, state_dir, stamp.options),
            commands=(Command("build", tuple(self.targets[name] for name in settings.wheels)),),
            wheels=tuple(self._wheel(s, setup, settings.editable) for s in settings.wheels),
            output_dir=settings.output_path or self.root / "dist",
            stamp=stamp,
            cross_target=setup.target if setup.is_cross else None,
            clang=clang,
            cuda=setup.cuda,
            rocm=setup.rocm,
            staged=tuple(setup.staged),
            package_files={place: name for place, name in files.items() if place not in generated},
            unlocked_libraries=setup.unlocked_libraries,
            problems=tuple(setup.problems),
            notes=tuple(setup.notes),
        )
        return with_installed_rules(plan, host)

    def cached_build(self, plan: Plan, settings: Settings, host: Host) -> CachedBuild:
        return CachedBuild(self.root, plan.options.shared)

    def quicker_way(self, settings: Settings, host: Host) -> None:
        return None

    def also_building(self, labels: Collection[str], settings: Settings) -> Settings:
        wheels = [
            name for name, t in self.targets.items() if name in settings.wheels or t in labels
        ]
        return replace(settings, wheels=tuple(wheels or self.targets))

    def stamped_project(self, settings: Settings) -> Project:
        """Returns the project with the version that its wheels get."""
        return self.project.metadata.stamped(Stamp.of(settings, self.root))

    def _set_up_toolchains(
        self, setup: Setup, settings: Settings, clang: ClangChoice, stamp: Stamp
    ) -> None:
        """Adds to `setup` all that the wheels need besides the host compiler."""
        host = setup.store.host
        python = settings.python_versions(host.python_version)[0]
        state_dir = state_dir_of(self.root, host)
        cpu.set_up_features(setup, settings, host, self.root)
        cpu.set_up_symbols(setup, settings)
        cpu.set_up_mkl(setup, settings)
        with setup.collecting_problems():
            project.set_up_python(setup, self.project, python, settings)
        project.set_up_project(setup, self.project, stamp, state_dir)
        project.set_up_named_libs(setup, state_dir)
        with setup.collecting_problems():
            project.set_up_libraries(setup, self.project, state_dir, settings.offline)
        if CUDA in settings.vendors:
            with setup.collecting_problems():
                setup.cuda = cuda.set_up_cuda(setup, settings, clang)
        if ROCM in settings.vendors and not setup.is_cross:
            setup.rocm = rocm.set_up_rocm(setup, settings, host)

    def _refuse_unknown(self, selectors: tuple[str, ...]) -> None:
        problems = [
            f"{selector} is a part of JAX itself and needs a JAX checkout."
            if selector in JAX_CHECKOUT_ONLY
            else f"There is no wheel named {selector!r} here.{did_you_mean(selector, self.targets)}"
            for selector in selectors
            if selector not in self.targets
        ]
        if problems or not selectors:
            valid = f"This workspace builds {', '.join(self.targets)}."
            raise RefusedError(
                " ".join([*(problems or ["--wheels is empty."]), valid]),
                "Name those that you want with --wheels, joined by commas.",
            )

    def _wheel(self, selector: str, setup: Setup, editable: bool) -> PlannedWheel:
        package, code = self.project.metadata.package, GpuCode()
        if selector == CUDA.plugin and setup.cuda:
            package += f"_cuda{setup.cuda.version.partition('.')[0]}"
            code = gpu_code_of(setup.cuda.capabilities)
        elif selector == ROCM.plugin and setup.rocm and setup.rocm.version:
            package += f"_rocm{setup.rocm.version.partition('.')[0]}"
            code = GpuCode.of(gfx=setup.rocm.targets)
        wheel = PlannedWheel(selector, self.targets[selector], code)
        if editable:
            return replace(wheel, editable_folder=package, linked_to=self.project)
        return wheel


def _warn_of_flags_for_jax(setup: Setup, settings: Settings) -> None:
    for name in _KIND.unused_settings:
        if getattr(settings, name) != SETTINGS[name].default:
            setup.warn(
                f"--{name} has no effect in a kernel workspace.",
                "It is for a JAX checkout; leave it out.",
            )


def recognise(folder: Path) -> KernelWorkspace | None:
    pyproject = folder / "pyproject.toml"
    if not ((folder / "WORKSPACE").is_file() and pyproject.is_file()):
        return None
    if (manifest := read_manifest(pyproject)) is None:
        return None
    return KernelWorkspace(folder, read_project(folder, manifest), read_bazel_pin(folder))
