"""A plan: all that a build for one Python will do, decided before any of it is done."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.project import KernelProject
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.libraries.lock import LOCK_FILE, advice_to_lock
from jaxlib_builder.store.locks import Lock
from jaxlib_builder.store.rules import Rules
from jaxlib_builder.targets.cuda import Capability
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.targets.platform import Platform
from jaxlib_builder.targets.python import Python


class Staged(Protocol):
    """What must be written or checked once the toolchains are there, and before Bazel runs."""

    def ensure(self) -> None: ...


class StagedFolder(Staged, Protocol):
    """A staged folder that Bazel is pointed at."""

    @property
    def folder(self) -> Path: ...


class WorkspaceKind(NamedTuple):
    """The facts in which kinds of workspace differ, for the steps that they share."""

    name: Literal["jax", "kernels"]
    # Its own preflight checks, each a `preflight.check.Check`.
    checks: tuple[Callable[[Any], Iterator[Problem]], ...]
    # What one compiler needs, in bytes. Bazel's server needs as much again.
    memory_per_job: int
    # Its rules download their own dependencies.
    fetches_repositories: bool = False
    # Its rules give every Linux wheel one tag, whatever the compiler and its libraries.
    has_fixed_platform_tag: bool = False
    # Its rules put an SBOM of the linked libraries into each wheel.
    writes_sbom: bool = False
    # Its rules mark a wheel as a development build unless they are told otherwise.
    stamps_by_default: bool = False
    # Its files depend on the built-in rules and flags of the Bazel major version that it pins.
    needs_pinned_bazel: bool = False
    # Its own build script has a shell split each Bazel option, which callers may rely on.
    own_script_splits_options: bool = False
    # The settings that have no effect in it.
    unused_settings: tuple[str, ...] = ()


@dataclass(frozen=True)
class DiskUse:
    """Roughly what Bazel's outputs take. The default is that of a kernel project."""

    size: int = 2**30
    files: int = 50_000


@dataclass(frozen=True)
class PlannedWheel:
    """One wheel that the build is to make. `selector` is its `--wheels` name."""

    selector: str
    target: str
    gpu_code: GpuCode = field(default_factory=GpuCode)
    sdist_target: str | None = None
    # The fresh folder that the target writes to, if it is a program that Bazel runs.
    tool_output: Path | None = None
    # The name of the result in the output folder, if it is a folder for `pip install -e`.
    editable_folder: str | None = None
    # The project whose sources that folder imports, if the target itself makes a wheel.
    linked_to: KernelProject | None = None
    is_compiled: bool = True
    # Makes the wheel in a folder, from the one that the target made, which holds only a part of it.
    finish: Callable[[Path, Path], Path] | None = None

    @property
    def is_packed(self) -> bool:
        """Whether the target makes a wheel, and not the editable folder itself."""
        return bool(self.linked_to or self.finish or not self.editable_folder)


@dataclass(frozen=True)
class Command:
    """One Bazel invocation. The shared options reach it through the rc file."""

    verb: Literal["build", "run"]
    targets: tuple[str, ...]
    options: tuple[str, ...] = ()
    tool_arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


class ClangChoice(NamedTuple):
    """The host compiler. `path` is set only for one that is the machine's own."""

    major: int | None
    path: Path | None = None


class CudaChoice(NamedTuple):
    """The CUDA toolkit, the architectures and the device compiler."""

    version: str
    capabilities: tuple[Capability, ...]
    device_compiler: Literal["nvcc", "clang"] = "nvcc"
    local_toolkit: Path | None = None
    # The major version of the clang for `.cu` files, if that is not the host's clang.
    device_clang: int | None = None
    # The workspace's own releases are built this way, so it works whatever our tables say.
    is_own_default: bool = False
    # The host clang that the workspace's own releases use with this CUDA, whatever nvcc supports.
    proven_clang: int = 0
    # The only CUDA versions and clang majors to advise, oldest first, if the workspace has limits.
    accepted_versions: tuple[str, ...] | None = None
    accepted_clangs: tuple[int, ...] | None = None


class RocmChoice(NamedTuple):
    """The ROCm installation and the AMD GPUs."""

    version: str | None
    targets: tuple[str, ...]
    path: Path | None = None


class XlaChoice(NamedTuple):
    """The commit of XLA that a workspace pins, and the folder that replaces it, if one does."""

    pinned: str | None
    path: Path | None


@dataclass(frozen=True)
class Plan:
    """All that a build for one Python will do."""

    kind: WorkspaceKind
    workspace: Path
    python_version: Python
    toolchains: tuple[Lock, ...]
    # The Bazel program with its startup options, and its toolchain if it comes from the store.
    launcher: tuple[str, ...]
    locked_bazel: Path | None
    options: OptionSet
    commands: tuple[Command, ...]
    wheels: tuple[PlannedWheel, ...]
    output_dir: Path
    stamp: Stamp
    # Changes to the environment that Bazel starts in. None unsets a variable.
    bazel_variables: Mapping[str, str | None] = field(default_factory=dict)
    # The folder that Bazel runs in, if the tool makes one so as to leave the workspace untouched.
    overlay: Path | None = None
    # The wheels from which those of a build over a prebuilt XLA take all that is not compiled.
    bases: tuple[Path, ...] = ()
    # The platform of a kernel workspace's wheels, if it is not that of this machine.
    cross_target: Platform | None = None
    clang: ClangChoice | None = None
    cuda: CudaChoice | None = None
    rocm: RocmChoice | None = None
    xla: XlaChoice | None = None
    disk_use: DiskUse = field(default_factory=DiskUse)
    # This tool's rules, for a kernel workspace that has none of its own.
    rules: Rules | None = None
    staged: tuple[Staged, ...] = ()
    # Is given the sha256 of each wheel, once all are published.
    on_published: Callable[[Sequence[str]], None] | None = None
    # The source of each file that a wheel takes as it is, by its place in the wheel.
    package_files: Mapping[str, str] = field(default_factory=dict)
    # The version ranges of a project's libraries, while its lock is missing or stale.
    unlocked_libraries: Mapping[str, str] = field(default_factory=dict)
    # What planning found wrong. An error here stops a build even with --skip_checks.
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def bazel_workspace(self) -> Path:
        return self.overlay or self.workspace

    def arguments_of(self, command: Command) -> tuple[str, ...]:
        tool = ("--", *command.tool_arguments) if command.tool_arguments else ()
        return (*self.launcher, command.verb, *command.options, *command.targets, *tool)


def toolchains_of(plans: Iterable[Plan]) -> list[Lock]:
    return list({lock.digest: lock for plan in plans for lock in plan.toolchains}.values())


def refuse_unlocked(plan: Plan, work: str) -> None:
    """Refuses `work`, which may use only a committed lock, if the libraries are not locked."""
    if plan.unlocked_libraries:
        names = ", ".join(plan.unlocked_libraries)
        message = f"{LOCK_FILE} is missing or stale, and {work} needs {names} locked."
        raise RefusedError(message, advice_to_lock(plan.cross_target))


def state_dir_of(workspace: Path, host: Host) -> Path:
    """Returns the folder for a workspace's logs, saved settings and Bazel outputs."""
    return host.cache_dir / "workspaces" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
