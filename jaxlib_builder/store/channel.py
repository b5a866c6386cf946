"""Queries conda-forge, and solves for the oldest machine that the toolchains must run on."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Coroutine, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError
from rattler.networking import AuthenticationMiddleware

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.store.locks import OLDEST_GLIBC, CondaPackage
from jaxlib_builder.store.transfer import MOST_WAITS, Client, TransferError
from jaxlib_builder.system.network.certificates import trusted_bundle
from jaxlib_builder.targets.platform import LOCKED_PLATFORM, Platform

T = TypeVar("T")

CHANNEL = "conda-forge"

_SECONDS_BETWEEN_ATTEMPTS = 0.5


def channel_url(name: str, mirror: str | None) -> str:
    """Returns a channel's URL. The mirror is a URL or a folder."""
    if not mirror:
        return str(rattler.Channel(name).base_url).rstrip("/")
    root = mirror if ":/" in mirror else Path(mirror).expanduser().absolute().as_uri()
    return f"{root.rstrip('/')}/{name}"


def query(
    work: Callable[["Channel"], Coroutine[Any, Any, T]],
    mirror: str | None,
    emit: Emit,
    platform: Platform = LOCKED_PLATFORM,
) -> T:
    """Runs `work` on the channel, again after any pause that the server asks for.

    Raises TransferError if the channel's index cannot be read.
    """
    for waits in count():
        try:
            return awaited(work(Channel(mirror, platform)))
        except (BuilderError, InvalidMatchSpecError, SolverError):
            raise
        except Exception as error:  # py-rattler's errors share no base class.
            cause = _cause_of(error, mirror)
        if cause.is_final or waits == (2 if cause.retry_after is None else MOST_WAITS):
            break
        if cause.retry_after:
            emit(Notice(f"The server of {CHANNEL} asks to wait {cause.retry_after:.0f} s."))
        time.sleep(cause.retry_after or _SECONDS_BETWEEN_ATTEMPTS)
    raise cause


def _cause_of(error: Exception, mirror: str | None) -> TransferError:
    """Asks for the index once more, since py-rattler's errors leave out what the server said."""
    index = f"{channel_url(CHANNEL, mirror)}/noarch/repodata.json"
    try:
        next(Client().chunks(index), None)
    except TransferError as cause:
        return TransferError(f"{error}\n{cause}", cause.retry_after)
    return TransferError(str(error))


def _client() -> rattler.Client:
    """Returns a client that trusts the user's authorities, and leaves retries to `query`."""
    earlier = os.environ.get("SSL_CERT_FILE")
    with trusted_bundle(os.environ) as bundle:
        try:
            # py-rattler takes certificates only from this variable, as it makes a client.
            if bundle:
                os.environ["SSL_CERT_FILE"] = bundle
            return rattler.Client([AuthenticationMiddleware()])
        finally:
            os.environ.pop("SSL_CERT_FILE", None)
            if earlier is not None:
                os.environ["SSL_CERT_FILE"] = earlier


class Channel:
    def __init__(self, mirror: str | None = None, platform: Platform = LOCKED_PLATFORM) -> None:
        self._machine = platform.machine
        self._subdirs = (rattler.Subdir(platform.conda_subdir), rattler.Subdir("noarch"))
        self._sources = [channel_url(CHANNEL, mirror)]
        self._gateway = rattler.Gateway(client=_client())

    async def records_of(self, specs: Collection[str]) -> list[rattler.RepoDataRecord]:
        """Returns every build that matches one of `specs`, without its dependencies."""
        if not specs:
            return []
        found = await self._gateway.query(
            self._sources, self._subdirs, list(specs), recursive=False
        )
        return [record for subdir in found for record in subdir]

    async def solve(
        self,
        specs: Sequence[str],
        preferred: Sequence[rattler.RepoDataRecord] = (),
        glibc: str = OLDEST_GLIBC,
    ) -> list[rattler.RepoDataRecord]:
        # Some packages have builds for newer processors, which not every machine has.
        machine = {
            "__archspec": ("1", self._machine),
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
            platforms=self._subdirs,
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
