"""What the user asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

CpuFeatures = Literal["release", "native", "default"]
Source = Literal["default", "flag"]


@dataclass(frozen=True)
class Settings:
    """One field per flag. None leaves the choice to the workspace or the host."""

    wheels: tuple[str, ...] = ("jaxlib",)
    python_version: str | None = None
    target_cpu_features: CpuFeatures = "release"
    cuda_compute_capabilities: str | None = None
    output_path: Path | None = None
    bazel_path: Path | None = None
    bazel_options: tuple[str, ...] = ()
    bazel_startup_options: tuple[str, ...] = ()

    sources: Mapping[str, Source] = field(default_factory=dict, compare=False)

    def source_of(self, name: str) -> Source:
        return self.sources.get(name, "default")
