"""Plans a build of JAX's wheels over a prebuilt XLA, in which only the kernel modules are compiled.

Our own rules and toolchains compile them, in a workspace outside the checkout (overlay.py).
They then replace those of a base wheel (graft.py), unless that would lose a change (changes.py).
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.plan import (
    Command,
    Plan,
    PlannedWheel,
    WorkspaceKind,
    XlaChoice,
    state_dir_of,
)
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import PUBLISHED, Settings
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.choose import choose_bazel
from jaxlib_builder.store.locks import find_lock, locked_versions
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.limits import GIB
from jaxlib_builder.targets.accelerator import CUDA
from jaxlib_builder.targets.cuda import gpu_code_of, release_of
from jaxlib_builder.workspaces.jax import options
from jaxlib_builder.workspaces.jax.build_files import package_of
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.prebuilt import overlay, refusals
from jaxlib_builder.workspaces.jax.prebuilt.base import Base, bases_in, published_bases
from jaxlib_builder.workspaces.jax.prebuilt.changes import Changes
from jaxlib_builder.workspaces.jax.prebuilt.graft import Graft, version_over
from jaxlib_builder.workspaces.jax.prebuilt.supplies import CUDA_LIBRARIES, PACKAGES, Modules
from jaxlib_builder.workspaces.jax.targets import Targets
from jaxlib_builder.workspaces.kernels import cpu, cuda
from jaxlib_builder.workspaces.kernels.checks import CHECKS
from jaxlib_builder.workspaces.kernels.installed_rules import with_lent_rules
from jaxlib_builder.workspaces.kernels.setup import Setup

_KIND = WorkspaceKind(
    "jax",
    CHECKS,
    memory_per_job=GIB,
    has_fixed_platform_tag=True,
    stamps_by_default=True,
    unused_settings=("wheel_version_suffix",),
)
_TOOLCHAINS = ("abseil", "eigen", "numpy", "packer")


class PrebuiltBuild:
    """A request for one Python's wheels over a prebuilt XLA."""

    def __init__(self, checkout: Checkout, settings: Settings, host: Host) -> None:
        self._checkout, self._asked, self._host = checkout, settings, host
        self._selectors = tuple(each for each in settings.wheels if each in PACKAGES)
        self._settings = _with_checkouts_cuda(replace(settings, wheels=self._selectors), checkout)
        self._python = settings.python_versions(host.python_version)[0]
        self._folder = state_dir_of(checkout.root, host) / "prebuilt"
        self._setup = Setup(Store(host), named_libraries=frozenset(CUDA_LIBRARIES))

    def plan(self) -> Plan:
        settings, host, setup = self._settings, self._host, self._setup
        workspace = self._folder / "workspace"
        bazel = choose_bazel(settings, host, None, prefer_path=False, workspace=workspace)
        setup.problems += bazel.problems
        setup.problems += refusals.request_problems(self._checkout, self._asked, host)
        clang = cpu.set_up_clang(setup, settings, host)
        cpu.set_up_features(setup, settings, host, workspace)
        self._set_up_libraries(workspace)
        if CUDA in settings.vendors:
            with setup.collecting_problems():
                setup.cuda = cuda.set_up_cuda(setup, settings, clang)
        wheels = [PlannedWheel(each, overlay.target_of(each)) for each in self._selectors]
        bases: tuple[Path, ...] = ()
        with setup.collecting_problems():
            wheels = list(self._set_up_grafts(workspace))
            bases = tuple(base.path for base in self._bases.values())
        plan = Plan(
            kind=_KIND,
            workspace=self._checkout.root,
            overlay=workspace,
            bases=bases,
            python_version=self._python,
            toolchains=tuple(filter(None, (bazel.lock, *setup.toolchains))),
            launcher=(*bazel.launcher, *settings.bazel_startup_options),
            locked_bazel=bazel.locked_folder,
            options=setup.option_set(bazel, settings, self._folder),
            commands=(Command("build", tuple(wheel.target for wheel in wheels)),),
            wheels=tuple(wheels),
            output_dir=settings.output_path or self._checkout.root / "dist",
            stamp=Stamp(),
            clang=clang,
            cuda=setup.cuda,
            xla=XlaChoice(self._checkout.xla_revision, None),
            staged=tuple(setup.staged),
            problems=tuple(setup.problems),
            notes=(*bazel.notes, *setup.notes, *self._notes_on_reach()),
        )
        return with_lent_rules(plan, host)

    def _set_up_libraries(self, workspace: Path) -> None:
        setup = self._setup
        with setup.collecting_problems():
            cpu.set_up_python(setup, self._python)
        for name in _TOOLCHAINS:
            setup.use(find_lock(name))
        setup.show_to_sandbox(self._checkout.root)
        setup.variables["HERMETIC_XLA_FFI_ROOT"] = str(workspace / overlay.FFI)
        setup.variables["KERNEL_PROJECT_ROOT"] = str(workspace / overlay.PROJECT)
        # The checkout chooses its C++ standard, and hides the warnings that its sources give.
        theirs = self._checkout.rc.in_effect()
        for name in ("cxxopt=-std", "output_filter"):
            if value := last_value(theirs, name):
                setup.options.append(f"--{name}={value}")

    def _set_up_grafts(self, workspace: Path) -> Iterator[PlannedWheel]:
        """Adds the bases and the overlay to the set-up, and yields the wheels to make."""
        setup, bases, modules = self._setup, self._bases, self._modules
        setup.toolchains += (base.lock for base in bases.values() if base.lock)
        whole = refusals.full_build_advice(self._asked)
        changes = {selector: self._changes(selector) for selector in self._selectors}
        if lost := sorted({path for each in changes.values() for path in each.lost}):
            reasons = list(self._why_modules_are_reused(lost))
            setup.problems.append(refusals.lost_changes(bases[JAXLIB], lost, reasons, whole))
        version = version_over(bases[JAXLIB], self._settings.wheel_version_suffix or "")
        for selector in self._selectors:
            graft = Graft(self._checkout, bases[selector], changes[selector], version, whole)
            setup.staged.append(graft)
            names = ", ".join(label.partition(":")[2] for label in modules[selector].labels)
            setup.notes.append(f"Compiling {names}; the rest is that of {graft.base.title}.")
            choice = setup.cuda if selector == CUDA.plugin else None
            yield PlannedWheel(
                selector,
                overlay.target_of(selector),
                gpu_code_of(choice.capabilities if choice else ()),
                editable_folder=graft.package if self._settings.editable else None,
                finish=graft.finish,
            )
        graph = self._checkout.graph
        setup.staged.append(overlay.Overlay(workspace, graph, modules, bases[JAXLIB]))

    @cached_property
    def _cuda_major(self) -> str:
        chosen = self._setup.cuda
        return chosen.version.partition(".")[0] if chosen else self._settings.cuda_major()

    @cached_property
    def _bases(self) -> dict[str, Base]:
        """The base of each wheel. That of jaxlib is always there, since it has the FFI headers."""
        names = {
            selector: selector.replace(CUDA.name, CUDA.name + self._cuda_major)
            for selector in (JAXLIB, *self._selectors)
        }
        checkout, source, wanted = self._checkout, self._settings.prebuilt_xla, [*names.values()]
        if source in (None, PUBLISHED):
            bases = published_bases(checkout, wanted, self._python, self._setup.store)
        else:
            bases = bases_in(Path(str(source)), checkout, wanted, self._python)
        return dict(zip(names, bases, strict=True))

    @cached_property
    def _modules(self) -> dict[str, Modules]:
        return {each: Modules.of(self._checkout.graph, each) for each in self._selectors}

    def _changes(self, selector: str) -> Changes:
        # The plugin is of no use without the PJRT wheel, which is reused whole.
        reused = (selector, CUDA.pjrt) if selector == CUDA.plugin else (selector,)
        settings = Settings(cuda_major_version=self._cuda_major, use_new_wheel_build_rule=True)
        available = Targets(self._checkout, settings).available
        modules = self._modules[selector]
        if not (modules.labels and available.keys() >= set(reused)):
            lacks = "".join(f" {name} needs {what}." for name, what in modules.lacking.items())
            raise RefusedError(
                f"This checkout has no module of {selector} that compiles without XLA.{lacks}",
                refusals.full_build_advice(self._asked),
            )
        labels = [available[each] for each in reused]
        return Changes(self._checkout, self._bases[selector].revision, labels, modules.labels)

    def _why_modules_are_reused(self, lost: list[str]) -> Iterator[str]:
        """Yields what each reused module lacks, if the BUILD file that declares it has changed."""
        for selector, modules in self._modules.items():
            if any(path.startswith(f"{PACKAGES[selector]}/BUILD") for path in lost):
                yield from (f"({name} needs {what})" for name, what in modules.lacking.items())

    def _notes_on_reach(self) -> Iterator[str]:
        chosen = ("cuda_compute_capabilities", "target_cpu_features")
        if flags := refusals.given(self._asked, chosen):
            yield f"{' and '.join(flags)}: only the compiled modules follow. XLA stays the base's."


def advice(checkout: Checkout, settings: Settings, host: Host) -> str | None:
    """Returns a line of advice, if a full build's wheels could be had over a prebuilt XLA."""
    wheels = tuple(each for each in settings.wheels if each != CUDA.pjrt)
    if not wheels or (CUDA.pjrt in settings.wheels and CUDA.plugin not in wheels):
        return None
    for python in settings.python_versions(host.python_version):
        asked = replace(settings, wheels=wheels, python_version=python)
        problems = PrebuiltBuild(checkout, asked, host).plan().problems
        if not all(problem.is_warning for problem in problems):
            return None
    return (
        f"Nothing that needs XLA has changed since the last release: --wheels={','.join(wheels)} "
        "--prebuilt_xla would take minutes, not hours."
    )


def has_target(label: str) -> bool:
    return package_of(label) in (*PACKAGES.values(), package_of(overlay.target_of(JAXLIB)))


def _with_checkouts_cuda(settings: Settings, checkout: Checkout) -> Settings:
    """Defaults to the toolkit and architectures that the checkout's own wheels are built with."""
    if settings.cuda_version or settings.cuda_path:
        return settings
    major = options.cuda_major(checkout, settings)
    variables = checkout.rc.repository_variables(["--config=cuda", f"--config=cuda_v{major}"])
    release = release_of(variables.get(options.CUDA_VERSION, ""))
    if not (release.startswith(f"{major}.") and release in locked_versions("cuda")):
        return replace(settings, cuda_major_version=major)
    # clang may not know every architecture that nvcc does.
    listed = None if settings.build_cuda_with_clang else variables.get(options.CUDA_CAPABILITIES)
    capabilities = settings.cuda_compute_capabilities or listed
    return replace(settings, cuda_version=release, cuda_compute_capabilities=capabilities)
