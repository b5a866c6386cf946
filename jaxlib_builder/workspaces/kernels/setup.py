"""What a kernel workspace's Bazel is told, gathered one toolchain at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.bazel.startup import QUICK_START, option_placing_outputs
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.plan import CudaChoice, RocmChoice, Staged, StagedFolder
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import ChosenBazel
from jaxlib_builder.store.locks import Lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.targets.platform import LOCKED_PLATFORM, Platform

_MOUNT_TMP = "--sandbox_add_mount_pair=/tmp"


@dataclass
class Setup:
    """The toolchains, options and problems of a plan that is being made.

    `variables` go to repositories, so each reaches only the actions that use its repository.
    """

    store: Store
    toolchains: list[Lock] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    staged: list[Staged] = field(default_factory=list)
    unlocked_libraries: Mapping[str, str] = field(default_factory=dict)
    cuda: CudaChoice | None = None
    rocm: RocmChoice | None = None
    # The labels of //libs that the workspace's BUILD files may be using.
    named_libraries: frozenset[str] = frozenset()
    # The platform that the compilers run on, and the one that the wheels are for.
    host: Platform = LOCKED_PLATFORM
    target: Platform = LOCKED_PLATFORM

    @property
    def is_cross(self) -> bool:
        return self.target != self.host

    def option_set(
        self, bazel: ChosenBazel, settings: Settings, state_dir: Path, stamp: Sequence[str] = ()
    ) -> OptionSet:
        """Returns all the options. Bazel's files go in `state_dir`, unless the user placed them."""
        outputs = (
            f"--output_user_root={self.store.host.cache_dir / 'bazel'}",
            f"--output_base={state_dir / 'bazel'}",
        )
        are_placed = option_placing_outputs(settings.bazel_startup_options)
        # These suit the JVM that comes with a locked Bazel, and perhaps no other.
        tuning = QUICK_START if bazel.lock else ()
        variables = (f"--repo_env={name}={value}" for name, value in self.variables.items())
        return OptionSet(
            startup=(*(() if are_placed else outputs), *bazel.startup, *tuning),
            repositories=(*variables, *stamp),
            build=tuple(self.options),
        ).followed_by(settings.bazel_options)

    def use(self, lock: Lock, repository: str | None = None) -> None:
        """Has a toolchain fetched, and shown to Bazel as `@hermetic_<repository>`."""
        if lock not in self.toolchains:
            self.toolchains.append(lock)
        name = (repository or lock.name).upper().replace("-", "_")
        self.variables[f"HERMETIC_{name}_ROOT"] = str(self.store.path_of(lock))

    def use_staged(self, variable: str, staged: StagedFolder) -> None:
        self.staged.append(staged)
        self.variables[variable] = str(staged.folder)

    def use_local(self, variable: str, path: Path) -> None:
        self.variables[variable] = str(path)
        self.show_to_sandbox(path)

    def show_to_sandbox(self, path: Path) -> None:
        """Lets actions follow links to a local folder. Their /tmp is otherwise an empty one."""
        if Path(os.path.realpath(path)).is_relative_to("/tmp") and _MOUNT_TMP not in self.options:
            self.options.append(_MOUNT_TMP)

    def configure(self, *configs: str) -> None:
        self.options += (f"--config={config}" for config in configs)

    def warn(self, message: str, advice: str) -> None:
        self.problems.append(Problem(message, advice, is_warning=True))

    def compile_here(self, mnemonics: str) -> None:
        """Keeps actions that depend on this machine from a remote executor. Caches still serve."""
        option = f"--modify_execution_info={mnemonics}=+no-remote-exec"
        if option not in self.options:
            self.options.append(option)

    @contextmanager
    def collecting_problems(self) -> Iterator[None]:
        """Turns a refusal into problems of the plan, so that every fault is reported at once."""
        try:
            yield
        except RefusedError as error:
            self.problems += error.problems
