"""Reads the limits on CPUs and memory that this process's control groups (cgroups) set."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

GIB = 2**30

_MEMBERSHIPS = Path("/proc/self/cgroup")
_HIERARCHIES = Path("/sys/fs/cgroup")


class Limits(NamedTuple):
    """The CPUs and bytes that this process may use. None stands for all that the machine has."""

    cpus: int | None = None
    memory: int | None = None

    @classmethod
    def current(cls) -> Self:
        if not _MEMBERSHIPS.exists():
            return cls()
        machine_memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        cpus = min(_cpu_quotas(), default=_usable_cpus())
        memory = min(_memory_limits(), default=machine_memory)
        return cls(
            cpus if cpus < _usable_cpus() else None, memory if memory < machine_memory else None
        )

    def jobs_that_fit(self, memory_per_job: int) -> int | None:
        """Returns how many actions fit at once, or None if as many fit as Bazel would start."""
        fitting = self.cpus or _usable_cpus()
        if self.memory is not None:
            # Bazel's server takes the memory of one job.
            fitting = min(fitting, max(1, self.memory // memory_per_job - 1))
        return fitting if fitting < _usable_cpus() else None


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cpu_quotas() -> Iterator[int]:
    for folder in _groups("cpu"):
        # Version 2 has one file. Version 1 has two, and -1 for no limit.
        match _numbers_in(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota and period:
                yield math.ceil(quota / period)


def _memory_limits() -> Iterator[int]:
    for folder in _groups("memory"):
        yield from _numbers_in(folder, "memory.max", "memory.limit_in_bytes")


def _groups(controller: str) -> Iterator[Path]:
    """Yields the folders of this process's groups and of their parents, whose limits hold too."""
    for line in _text_of(_MEMBERSHIPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = _HIERARCHIES / controller if controllers else _HIERARCHIES
            below = Path(group.lstrip("/"))
            yield from (top / each for each in (below, *below.parents))


def _numbers_in(folder: Path, *names: str) -> list[int]:
    words = (word for name in names for word in _text_of(folder / name).split())
    return [int(word) for word in words if word.isdigit()]


def _text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
