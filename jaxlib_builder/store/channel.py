"""Queries conda-forge, and solves for the oldest machine that the toolchains must run on."""

import asyncio
import sys
import threading
import time
from collections.abc import Collection, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

import rattler

from jaxlib_builder.store.locks import OLDEST_GLIBC, CondaPackage
from jaxlib_builder.targets.platform import LOCKED_PLATFORM

T = TypeVar("T")

CHANNEL = "conda-forge"

_SUBDIRS = (rattler.Subdir(LOCKED_PLATFORM.conda_subdir), rattler.Subdir("noarch"))


class Channel:
    def __init__(self, mirror: str | None = None) -> None:
        self._sources = [f"{mirror.rstrip('/')}/{CHANNEL}" if mirror else CHANNEL]
        self._gateway = rattler.Gateway()

    async def records_of(self, specs: Collection[str]) -> list[rattler.RepoDataRecord]:
        """Returns every build that matches one of `specs`, without its dependencies."""
        if not specs:
            return []
        found = await self._gateway.query(self._sources, _SUBDIRS, list(specs), recursive=False)
        return [record for subdir in found for record in subdir]

    async def solve(
        self,
        specs: Sequence[str],
        preferred: Sequence[rattler.RepoDataRecord] = (),
        glibc: str = OLDEST_GLIBC,
    ) -> list[rattler.RepoDataRecord]:
        # Some packages have builds for newer processors, which not every machine has.
        machine = {
            "__archspec": ("1", LOCKED_PLATFORM.machine),
            "__glibc": (glibc, "0"),
            "__linux": ("4.18", "0"),
            "__unix": ("0", "0"),
        }
        virtual_packages = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString(build)
            )
            for name, (version, build) in machine.items()
        ]
        return await rattler.solve(
            self._sources,
            [rattler.MatchSpec(spec) for spec in specs],
            self._gateway,
            platforms=_SUBDIRS,
            locked_packages=preferred,
            virtual_packages=virtual_packages,
        )


def awaited(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine, then waits until py-rattler's threads have left Python.

    The thread that delivers the result crashes the process if Python exits first.
    """
    earlier = _native_threads_in_python()
    try:
        return asyncio.run(work)
    finally:
        while _native_threads_in_python() - earlier:
            time.sleep(0.001)


def _native_threads_in_python() -> set[int]:
    return sys._current_frames().keys() - {thread.ident for thread in threading.enumerate()}


def lock_entries(records: Iterable[rattler.RepoDataRecord]) -> tuple[CondaPackage, ...]:
    packages = []
    for record in sorted(records, key=lambda record: record.file_name):
        assert record.sha256 is not None
        assert record.size is not None
        sha256, subdir = record.sha256.hex(), str(record.subdir)
        packages.append(CondaPackage(record.file_name, sha256, record.size, CHANNEL, subdir))
    return tuple(packages)
