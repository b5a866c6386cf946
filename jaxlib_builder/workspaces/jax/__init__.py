"""A clone of JAX itself, built by its own Bazel rules."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.bazel.cache.options import CachedBuild
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.sanitizers import options_in_effect
from jaxlib_builder.bazel.startup import rc_files_read
from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import DiskUse, Plan, WorkspaceKind, state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.choose import ChosenBazel, ChosenClang, choose_bazel, choose_local_clang
from jaxlib_builder.store.staging import LIBRARIES, StagedLibrary, is_system_prefix
from jaxlib_builder.system.limits import GIB
from jaxlib_builder.workspaces.jax import choices, options, prebuilt, refusals
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.checks import CHECKS
from jaxlib_builder.workspaces.jax.kept_paths import plan_with_kept_paths
from jaxlib_builder.workspaces.jax.limits import Limits
from jaxlib_builder.workspaces.jax.prebuilt.origins import OriginNote
from jaxlib_builder.workspaces.jax.targets import Targets, also_building, commands_for

_KIND = WorkspaceKind(
    "jax",
    CHECKS,
    memory_per_job=2 * GIB,
    fetches_repositories=True,
    has_fixed_platform_tag=True,
    stamps_by_default=True,
    needs_pinned_bazel=True,
    own_script_splits_options=True,
)
_WITH_XLA = DiskUse(20 * GIB, 500_000)


@dataclass(frozen=True)
class JaxWorkspace:
    checkout: Checkout

    @property
    def root(self) -> Path:
        return self.checkout.root

    @property
    def targets(self) -> Mapping[str, str]:
        return Targets(self.checkout, Settings()).available

    def also_building(self, labels: Collection[str], settings: Settings) -> Settings:
        # Only the kernels' own targets exist over a prebuilt XLA.
        if not all(map(prebuilt.has_target, labels)):
            settings = replace(settings, prebuilt_xla=None)
        for label in labels:
            settings = also_building(label, self.checkout, settings)
        return settings

    def plan(self, settings: Settings, host: Host) -> Plan:
        if settings.prebuilt_xla:
            return prebuilt.PrebuiltBuild(self.checkout, settings, host).plan()
        return plan_with_kept_paths(self._full_plan, self.root, settings, host)

    def _full_plan(self, settings: Settings, host: Host) -> Plan:
        settings, problems = choices.without_unreadable_values(settings)
        settings, notes = choices.with_whole_versions(self.checkout, settings)
        if (xla := host.environment.get("JAXCI_XLA_GIT_DIR")) and not settings.local_xla_path:
            settings = replace(settings, local_xla_path=Path(xla).absolute())
        bazel = choose_bazel(
            settings, host, self.checkout.bazel_version, prefer_path=True, workspace=self.root
        )
        clang = None
        if options.needs_local_clang(self.checkout, settings, host):
            clang = choose_local_clang(settings, host)
        chosen = (bazel, clang) if clang else (bazel,)
        plan = self._plan_with(bazel, clang, settings, host)
        plan = replace(
            plan,
            toolchains=tuple(each.lock for each in chosen if each.lock),
            problems=(*problems, *plan.problems, *(p for each in chosen for p in each.problems)),
            notes=(*(note for each in chosen for note in each.notes), *notes),
        )
        return _with_staged_libraries(plan, host) if plan.cuda else plan

    def _plan_with(
        self, bazel: ChosenBazel, clang: ChosenClang | None, settings: Settings, host: Host
    ) -> Plan:
        """Plans the options, commands and wheels of a full build with the chosen programs."""
        checkout, stamp = self.checkout, Stamp.of(settings, self.root)
        own = _own_options(checkout, settings, host, clang, stamp)
        startup = (*options.output_location(settings, host), *bazel.startup)
        shared = options.option_set(checkout, settings, own, startup)
        rc = checkout.rc_with(
            *shared.imports, *map(str, options.users_rc_files(checkout, settings))
        )
        variables = rc.repository_variables(shared.shared)
        limits = Limits(checkout, rc.in_effect(shared.shared))
        cuda_choice = choices.cuda_choice(settings, variables, limits)
        rocm_choice = choices.rocm_choice(settings, variables)
        targets = Targets(checkout, settings)
        wheels = targets.wheels(host, cuda_choice, rocm_choice)
        problems = [*targets.problems(), *refusals.configs_are_defined(rc, own)]
        problems += self._problems(settings, host, stamp, targets)
        if not targets.are_programs:
            problems += refusals.stamp_is_in_normal_form({**host.environment, **variables})
        launcher = (*bazel.launcher, *settings.bazel_startup_options)
        xla_choice = choices.xla_choice(checkout, shared.shared)
        origin = OriginNote(self.root, xla_choice.path, host.cache_dir)
        return Plan(
            kind=_KIND,
            workspace=self.root,
            python_version=settings.python_versions(host.python_version)[0],
            toolchains=(),
            launcher=self._reading_our_rc_file(launcher, host),
            locked_bazel=bazel.locked_folder,
            options=shared,
            commands=tuple(commands_for(wheels, checkout, settings, host, stamp)),
            wheels=wheels,
            output_dir=settings.output_path or self.root / "dist",
            stamp=stamp,
            clang=choices.clang_choice(clang, variables),
            cuda=cuda_choice,
            rocm=rocm_choice,
            xla=xla_choice,
            staged=(origin,),
            on_published=origin.write,
            disk_use=_WITH_XLA if any(wheel.is_compiled for wheel in wheels) else DiskUse(),
            problems=tuple(problems),
        )

    def cached_build(self, plan: Plan, settings: Settings, host: Host) -> CachedBuild:
        shared = plan.options.shared
        if plan.overlay:
            return CachedBuild(plan.overlay, shared)
        in_effect = options_in_effect(self.root, plan.launcher, shared, host.environment)
        return CachedBuild(
            self.root,
            [*shared, *in_effect],
            keys_omit_cpu=True,
            local_clang=plan.clang.path if plan.clang else None,
            bazelrc_runs_locally=True,
            keeps_download_defaults=True,
        )

    def quicker_way(self, settings: Settings, host: Host) -> str | None:
        return None if settings.prebuilt_xla else prebuilt.advice(self.checkout, settings, host)

    def _reading_our_rc_file(self, launcher: tuple[str, ...], host: Host) -> tuple[str, ...]:
        """Names our rc file on the command line, if no other rc file imports it."""
        if RcFiles(self.root, *rc_files_read(launcher, host.environment)).imports_ours:
            return launcher
        return (*launcher, f"--bazelrc={self.root / RC_FILE}")

    def _problems(
        self, settings: Settings, host: Host, stamp: Stamp, targets: Targets
    ) -> Iterator[Problem]:
        yield from refusals.has_one_vendor(settings)
        yield from refusals.asks_for_no_debug_symbols(settings)
        yield from refusals.cpu_can_be_built_for(settings, host)
        yield from refusals.new_rule_flag_has_an_effect(
            self.checkout, settings, run=targets.are_programs
        )
        if targets.are_programs:
            yield from refusals.stamp_can_be_given(self.checkout, stamp, settings)
        if not settings.skip_checks:
            python = settings.python_versions(host.python_version)[0]
            yield from refusals.python_has_a_lock(self.checkout, python)


def _own_options(
    checkout: Checkout, settings: Settings, host: Host, clang: ChosenClang | None, stamp: Stamp
) -> tuple[str, ...]:
    return (
        *options.python_options(settings.python_versions(host.python_version)[0]),
        *options.own_options(checkout, settings, host, clang),
        *stamp.options,
    )


def _with_staged_libraries(plan: Plan, host: Host) -> Plan:
    """Points the build at a library's own files, where the user has pointed it at /usr."""
    parent = state_dir_of(plan.workspace, host) / "libraries"
    build, staged, notes = [], [], []
    for option in plan.options.build:
        variable, _, value = option.removeprefix("--repo_env=").partition("=")
        is_system = variable in LIBRARIES and is_system_prefix(plan.workspace / value)
        if is_system and (library := StagedLibrary.find(LIBRARIES[variable], host.machine, parent)):
            option = f"--repo_env={variable}={library.folder}"
            staged.append(library)
            notes.append(f"Using only the files of {LIBRARIES[variable]} from {value}.")
        build.append(option)
    return replace(
        plan,
        options=replace(plan.options, build=tuple(build)),
        staged=(*plan.staged, *staged),
        notes=(*plan.notes, *notes),
    )


def recognise(folder: Path) -> JaxWorkspace | None:
    signs = ("jax/version.py", "jaxlib/tools", "build/build.py")
    if not ((folder / "jaxlib").is_dir() and any((folder / sign).exists() for sign in signs)):
        return None
    checkout = Checkout(folder)
    refusals.refuse_unless_understood(checkout)
    return JaxWorkspace(checkout)
