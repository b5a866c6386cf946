"""Facts about this machine, read once so that planning can stay pure."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import platformdirs

from jaxlib_builder.targets.platform import PLATFORMS, Platform
from jaxlib_builder.targets.python import Python


@dataclass(frozen=True)
class Host:
    system: str
    machine: str
    glibc_version: str | None
    python_version: Python
    cache_dir: Path
    conda_mirror: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def current(cls) -> Self:
        libc, libc_version = platform.libc_ver()
        cache_dir = os.environ.get("JAXLIB_BUILDER_CACHE_DIR")
        cache_dir = cache_dir or platformdirs.user_cache_dir("jaxlib-builder")
        return cls(
            system=platform.system(),
            machine=platform.machine(),
            glibc_version=libc_version if libc == "glibc" else None,
            python_version=Python.running(),
            cache_dir=Path(cache_dir).expanduser().resolve(),
            conda_mirror=os.environ.get("JAXLIB_BUILDER_CONDA_MIRROR") or None,
            environment=dict(os.environ),
        )

    @property
    def platform(self) -> Platform | None:
        """This machine's platform, if it is one of the table's."""
        fitting = (p for p in PLATFORMS if (p.system, p.machine) == (self.system, self.machine))
        return next(fitting, None)
