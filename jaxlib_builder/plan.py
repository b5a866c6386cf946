"""A plan: all that a build for one Python will do, decided before any of it is done."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from jaxlib_builder.bazel.options import OptionSet, last_value
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.project import KernelProject
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.libraries.lock import LOCK_FILE, UPDATE
from jaxlib_builder.store.locks import Lock
from jaxlib_builder.store.rules import Rules
from jaxlib_builder.targets.cuda import Capability
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.targets.python import Python


class Staged(Protocol):
    """A folder that Bazel is pointed at, and that is written once the toolchains are there."""

    @property
    def folder(self) -> Path: ...

    def ensure(self) -> None: ...


@dataclass(frozen=True)
class PlannedWheel:
    """`tool_output` is the fresh folder that a target writes to when it is run, not built.

    With `editable_folder`, the result is a folder of that name in the output folder. With
    `linked_to` too, the target makes a wheel, and that folder is made from it and these sources.
    """

    selector: str
    target: str
    gpu_code: GpuCode = field(default_factory=GpuCode)
    sdist_target: str | None = None
    tool_output: Path | None = None
    editable_folder: str | None = None
    linked_to: KernelProject | None = None


@dataclass(frozen=True)
class Command:
    """One Bazel invocation. The shared options reach it through the rc file."""

    verb: Literal["build", "run"]
    targets: tuple[str, ...]
    options: tuple[str, ...] = ()
    tool_arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ClangChoice:
    """The host compiler. `path` is set only for one that is the machine's own."""

    major: int | None
    path: Path | None = None


@dataclass(frozen=True)
class CudaChoice:
    version: str
    capabilities: tuple[Capability, ...]
    device_compiler: Literal["nvcc", "clang"] = "nvcc"
    local_toolkit: Path | None = None


@dataclass(frozen=True)
class RocmChoice:
    version: str | None
    targets: tuple[str, ...]
    path: Path | None = None


@dataclass(frozen=True)
class Plan:
    """`launcher` is the Bazel program with its startup options, and `locked_bazel` its toolchain.

    `problems` are those that planning met. Their errors stop a build even with --skip_checks.
    """

    workspace_kind: Literal["jax", "kernels"]
    workspace: Path
    python_version: Python
    toolchains: tuple[Lock, ...]
    launcher: tuple[str, ...]
    locked_bazel: Path | None
    options: OptionSet
    commands: tuple[Command, ...]
    wheels: tuple[PlannedWheel, ...]
    output_dir: Path
    stamp: Stamp
    clang: ClangChoice | None = None
    cuda: CudaChoice | None = None
    rocm: RocmChoice | None = None
    # For a kernel workspace that has none of its own.
    rules: Rules | None = None
    staged: tuple[Staged, ...] = ()
    # The version ranges of a project's libraries, while its lock is missing or stale.
    unlocked_libraries: Mapping[str, str] = field(default_factory=dict)
    # The commit of XLA that a JAX checkout pins.
    xla_revision: str | None = None
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def local_xla(self) -> Path | None:
        value = last_value(self.options.shared, "override_repository=xla")
        if not value or self.workspace_kind != "jax":
            return None
        return self.workspace / value.removeprefix("%workspace%/")

    def arguments_of(self, command: Command) -> tuple[str, ...]:
        tool = ("--", *command.tool_arguments) if command.tool_arguments else ()
        return (*self.launcher, command.verb, *command.options, *command.targets, *tool)


def toolchains_of(plans: Iterable[Plan]) -> list[Lock]:
    return list({lock.title: lock for plan in plans for lock in plan.toolchains}.values())


def refuse_unlocked(plan: Plan, work: str) -> None:
    """For `work` that must use what the project has committed, and so never solves."""
    if plan.unlocked_libraries:
        names = ", ".join(plan.unlocked_libraries)
        message = f"{LOCK_FILE} is missing or stale, and {work} needs {names} locked."
        raise RefusedError(message, UPDATE)


def state_dir_of(workspace: Path, host: Host) -> Path:
    """Where a workspace's logs, saved settings and Bazel outputs go."""
    return host.cache_dir / "workspaces" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
