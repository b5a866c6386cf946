"""Asks conda-forge what it has, and solves for the oldest machine that we build for."""

import asyncio
import sys
import threading
import time
from collections.abc import Collection, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

import rattler

from jaxlib_builder.store.locks import OLDEST_GLIBC, CondaPackage

T = TypeVar("T")

CHANNEL = "conda-forge"

_SUBDIRS = (rattler.Subdir("linux-64"), rattler.Subdir("noarch"))


class Channel:
    def __init__(self, mirror: str | None = None) -> None:
        self._sources = [f"{mirror.rstrip('/')}/{CHANNEL}" if mirror else CHANNEL]
        self._gateway = rattler.Gateway()

    async def records_of(self, specs: Collection[str]) -> list[rattler.RepoDataRecord]:
        """Every build that matches, without its dependencies."""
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
        # Some packages have builds for newer processors than plain x86_64.
        machine = {
            "__archspec": ("1", "x86_64"),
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
    """Runs it, and waits until py-rattler's threads have left Python.

    The one that hands over the result crashes the process if Python exits under it.
    """
    earlier = _native_threads_in_python()
    try:
        return asyncio.run(work)
    finally:
        while _native_threads_in_python() - earlier:
            time.sleep(0.001)


def _native_threads_in_python() -> set[int]:
    return sys._current_frames().keys() - {thread.ident for thread in threading.enumerate()}


def pinned(records: Iterable[rattler.RepoDataRecord]) -> tuple[CondaPackage, ...]:
    """As a lock lists them."""
    packages = []
    for record in sorted(records, key=lambda record: record.file_name):
        assert record.sha256 is not None
        assert record.size is not None
        sha256, subdir = record.sha256.hex(), str(record.subdir)
        packages.append(CondaPackage(record.file_name, sha256, record.size, CHANNEL, subdir))
    return tuple(packages)
