"""A clone of JAX itself, built by its own Bazel rules."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.choose import choose_bazel, choose_local_clang
from jaxlib_builder.workspaces.jax import choices, options, refusals
from jaxlib_builder.workspaces.jax import machine_options as machine
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.commands import commands_for
from jaxlib_builder.workspaces.jax.targets import Targets, also_building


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
        for label in labels:
            settings = also_building(label, self.checkout, settings)
        return settings

    def plan(self, settings: Settings, host: Host) -> Plan:
        checkout, python = self.checkout, settings.python_versions(host.python_version)[0]
        settings, problems = choices.without_unreadable_values(settings)
        if (xla := host.environment.get("JAXCI_XLA_GIT_DIR")) and not settings.local_xla_path:
            settings = replace(settings, local_xla_path=Path(xla).absolute())
        bazel = choose_bazel(settings, host, checkout.bazel_version, True, self.root)
        clang = None
        if machine.needs_local_clang(checkout, settings, host):
            clang = choose_local_clang(settings, host)
        chosen = (bazel, clang) if clang else (bazel,)

        stamp = Stamp.of(settings, self.root)
        own = (
            *options.python_options(python),
            *options.own_options(checkout, settings, host, clang),
            *stamp.options,
        )
        startup = (*options.output_location(settings, host), *bazel.startup)
        shared = options.option_set(checkout, settings, own, startup)
        rc = checkout.rc_with(
            *shared.imports, *map(str, options.users_rc_files(checkout, settings))
        )
        variables = rc.repository_variables(shared.shared)
        cuda_choice = choices.cuda_choice(settings, variables)
        rocm_choice = choices.rocm_choice(settings, variables)

        targets = Targets(checkout, settings)
        wheels = targets.wheels(host, cuda_choice, rocm_choice)
        problems += [*targets.problems(), *refusals.configs_are_defined(rc, own)]
        problems += self._problems(settings, host, stamp, targets)
        if not targets.are_programs:
            problems += refusals.stamp_is_in_normal_form({**host.environment, **variables})
        return Plan(
            workspace_kind="jax",
            workspace=self.root,
            python_version=python,
            toolchains=tuple(each.lock for each in chosen if each.lock),
            launcher=(*bazel.launcher, *settings.bazel_startup_options),
            locked_bazel=bazel.locked_folder,
            options=shared,
            commands=tuple(commands_for(wheels, checkout, settings, host, stamp)),
            wheels=wheels,
            output_dir=settings.output_path or self.root / "dist",
            stamp=stamp,
            clang=machine.clang_choice(clang),
            cuda=cuda_choice,
            rocm=rocm_choice,
            xla_revision=checkout.xla_revision,
            problems=(*problems, *(problem for each in chosen for problem in each.problems)),
            notes=(
                *(note for each in chosen for note in each.notes),
                *choices.notes(settings, cuda_choice),
            ),
        )

    def _problems(
        self, settings: Settings, host: Host, stamp: Stamp, targets: Targets
    ) -> Iterator[Problem]:
        yield from refusals.one_accelerator(settings)
        yield from machine.cpu_problems(settings, host)
        yield from refusals.new_rule_flag(self.checkout, settings, run=targets.are_programs)
        if targets.are_programs:
            yield from refusals.stamp_can_be_given(self.checkout, stamp, settings)
        if not settings.skip_checks:
            python = settings.python_versions(host.python_version)[0]
            yield from refusals.python_has_a_lock(self.checkout, python)


def recognise(folder: Path) -> JaxWorkspace | None:
    signs = ("jax/version.py", "jaxlib/tools", "build/build.py")
    if not ((folder / "jaxlib").is_dir() and any((folder / sign).exists() for sign in signs)):
        return None
    checkout = Checkout(folder)
    refusals.refuse_unless_understood(checkout)
    return JaxWorkspace(checkout)
