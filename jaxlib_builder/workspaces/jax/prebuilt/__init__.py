"""Plans a build of JAX's wheels over a prebuilt XLA, in which only the kernel modules are compiled.

Our own rules and toolchains compile them, in a workspace outside the checkout (overlay.py).
They then replace those of a base wheel (graft.py), unless that would lose a change (changes.py).
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.errors import ProblemsError, RefusedError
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
from jaxlib_builder.system import git
from jaxlib_builder.system.limits import GIB
from jaxlib_builder.targets.accelerator import CUDA
from jaxlib_builder.targets.cuda import gpu_code_of, release_of, release_of_toolkit
from jaxlib_builder.workspaces.jax import options
from jaxlib_builder.workspaces.jax.build_files import package_of
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.prebuilt import overlay, refusals
from jaxlib_builder.workspaces.jax.prebuilt.base import (
    Base,
    bases_in,
    published_bases,
    release_behind,
)
from jaxlib_builder.workspaces.jax.prebuilt.changes import Changes
from jaxlib_builder.workspaces.jax.prebuilt.graft import Graft, version_over
from jaxlib_builder.workspaces.jax.prebuilt.supplies import (
    CUDA_LIBRARIES,
    PACKAGES,
    SOURCES,
    Modules,
)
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
        rc = refusals.users_rc_files(self._checkout, settings, host)
        # Each is named, since in the overlay %workspace% would not lead to those that one imports.
        theirs = (path for path in rc.paths if path.is_relative_to(self._checkout.root))
        imports = tuple(str(path) for path in theirs if path.is_file())
        is_refused = not all(problem.is_warning for problem in setup.problems)
        notes = (*bazel.notes, *setup.notes, *refusals.note_on_reach(self._asked, rc))
        plan = Plan(
            kind=_KIND,
            workspace=self._checkout.root,
            overlay=workspace,
            bases=bases,
            python_version=self._python,
            toolchains=tuple(filter(None, (bazel.lock, *setup.toolchains))),
            launcher=(*bazel.launcher, *settings.bazel_startup_options),
            locked_bazel=bazel.locked_folder,
            options=replace(setup.option_set(bazel, settings, self._folder), imports=imports),
            commands=(Command("build", tuple(wheel.target for wheel in wheels)),),
            wheels=tuple(wheels),
            output_dir=settings.output_path or self._checkout.root / "dist",
            stamp=Stamp(),
            clang=clang,
            cuda=setup.cuda,
            xla=XlaChoice(self._checkout.xla_revision, None),
            staged=tuple(setup.staged),
            problems=tuple(setup.problems),
            notes=() if is_refused else notes,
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
        setup, bases, graph = self._setup, self._bases, self._checkout.graph
        setup.toolchains += (base.lock for base in bases.values() if base.lock)
        whole = refusals.full_build_advice(self._asked)
        version = version_over(bases[JAXLIB], self._settings.wheel_version_suffix or "")
        modules = {}
        for selector in self._selectors:
            base, labels = bases[selector], self._reused_wheels(selector)
            modules[selector] = compiled = self._modules(selector)
            changes = Changes(self._checkout, base.revision, labels, compiled.labels)
            if changes.lost:
                reasons = compiled.reasons_for(graph, changes.lost)
                setup.problems.append(refusals.lost_changes(base, changes.lost, reasons, whole))
            graft = Graft(self._checkout, base, changes, version, whole)
            setup.staged.append(graft)
            names = ", ".join(label.partition(":")[2] for label in compiled.labels)
            setup.notes.append(f"Compiling {names}; the rest is that of {base.title}.")
            choice = setup.cuda if selector == CUDA.plugin else None
            yield PlannedWheel(
                selector,
                overlay.target_of(selector),
                gpu_code_of(choice.capabilities if choice else ()),
                editable_folder=graft.package if self._settings.editable else None,
                finish=graft.finish,
            )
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
            bases = bases_in(Path(str(source)), checkout, wanted, self._python, self._setup.store)
        return dict(zip(names, bases, strict=True))

    def _reused_wheels(self, selector: str) -> list[str]:
        """Returns a wheel's target in a full build. The plugin is no use without PJRT's too."""
        reused = (selector, CUDA.pjrt) if selector == CUDA.plugin else (selector,)
        settings = Settings(
            wheels=reused, cuda_major_version=self._cuda_major, use_new_wheel_build_rule=True
        )
        targets = Targets(self._checkout, settings)
        if problems := list(targets.problems()):
            raise ProblemsError(problems)
        return [targets.available[each] for each in reused]

    def _modules(self, selector: str) -> Modules:
        modules = Modules.of(self._checkout.graph, selector)
        if not modules.labels:
            lacks = "".join(f" {name} needs {what}." for name, what in modules.lacking.items())
            raise RefusedError(
                f"This checkout has no module of {selector} that compiles without XLA.{lacks}",
                refusals.full_build_advice(self._asked),
            )
        return modules


def advice(checkout: Checkout, settings: Settings, host: Host) -> str | None:
    """Returns a line of advice, if a full build's wheels could be had over a prebuilt XLA."""
    wheels = tuple(each for each in settings.wheels if each != CUDA.pjrt)
    has_lone_pjrt = CUDA.pjrt in settings.wheels and CUDA.plugin not in wheels
    if has_lone_pjrt or not set(wheels) <= set(PACKAGES) or not _has_released_xla(checkout):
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


def _has_released_xla(checkout: Checkout) -> bool:
    """Says quickly what rules out most checkouts, so that a full build seldom waits for more."""
    try:
        commit = release_behind(checkout).commit
    except RefusedError:
        return False
    changes = git.changes_since(checkout.root, commit, ["third_party/xla"])
    return changes is not None and "edited" not in changes.values()


def has_target(label: str) -> bool:
    """Says whether a label may be built over a prebuilt XLA."""
    shared = (SOURCES, f"{SOURCES}/gpu", package_of(overlay.target_of(JAXLIB)))
    return package_of(label) in (*PACKAGES.values(), *shared)


def _with_checkouts_cuda(settings: Settings, checkout: Checkout) -> Settings:
    """Defaults to the toolkit and architectures that the checkout's own wheels are built with."""
    local = release_of_toolkit(settings.cuda_path) if settings.cuda_path else None
    major = local.partition(".")[0] if local else options.cuda_major(checkout, settings)
    variables = checkout.rc.repository_variables(["--config=cuda", f"--config=cuda_v{major}"])
    release = release_of(variables.get(options.CUDA_VERSION, ""))
    if not release.startswith(f"{major}."):
        return settings
    if release in locked_versions("cuda") and not (settings.cuda_version or settings.cuda_path):
        settings = replace(settings, cuda_version=release)
    # clang may not know every architecture that nvcc does.
    listed = None if settings.build_cuda_with_clang else variables.get(options.CUDA_CAPABILITIES)
    return replace(settings, cuda_compute_capabilities=settings.cuda_compute_capabilities or listed)
