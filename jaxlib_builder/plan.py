"""A plan: all that a build will do, decided before any of it is done."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from jaxlib_builder.accelerators.cuda import Capability
from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.binaries.fatbin import GpuCode
from jaxlib_builder.provision.locks import Lock
from jaxlib_builder.settings.host import Host


@dataclass(frozen=True)
class PlannedWheel:
    selector: str
    target: str
    gpu_code: GpuCode = field(default_factory=GpuCode)


@dataclass(frozen=True)
class CudaChoice:
    version: str
    capabilities: tuple[Capability, ...]


@dataclass(frozen=True)
class Plan:
    """`launcher` is the Bazel program with its startup options."""

    workspace_kind: str
    workspace: Path
    toolchains: tuple[Lock, ...]
    launcher: tuple[str, ...]
    options: OptionSet
    wheels: tuple[PlannedWheel, ...]
    output_dir: Path
    cuda: CudaChoice | None = None

    @property
    def command(self) -> tuple[str, ...]:
        """One invocation builds every wheel. The option set reaches it through the rc file."""
        return (*self.launcher, "build", *(wheel.target for wheel in self.wheels))


def state_dir_of(workspace: Path, host: Host) -> Path:
    """Where a workspace's logs, saved settings and Bazel outputs go."""
    return host.cache_dir / "workspaces" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
