"""Reads a wheel's facts in one pass over its members, the large ones side by side."""

import collections
import hashlib
import os
import stat
import zipfile
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from jaxlib_builder.verify.check import Defect
from jaxlib_builder.verify.facts import MemberFacts, WheelFacts
from jaxlib_builder.verify.reading_binaries import read_binary
from jaxlib_builder.verify.reading_metadata import read_metadata, unreadable
from jaxlib_builder.wheels.archive import Archive
from jaxlib_builder.wheels.layout import WheelName
from jaxlib_builder.wheels.member import DamagedArchiveError
from jaxlib_builder.wheels.record import Entry, Hash

_STRONG_HASHES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b")

_MAX_THREADS = 3  # Each may hold 30 MiB.
_WORTH_A_THREAD = 1 << 20
_WORTH_TWO_THREADS = 32 << 20
_BLOCKS_IN_FLIGHT = 16


def read_facts(path: Path) -> WheelFacts:
    """Never raises for a bad wheel, and never runs or unpacks anything."""
    wheel = WheelFacts(path)
    try:
        wheel.name = WheelName.parse(path.name)
    except ValueError as error:
        advice = "Name it DISTRIBUTION-VERSION-PYTHON-ABI-PLATFORM.whl."
        wheel.defects.append(Defect("metadata", "", str(error), advice))
    try:
        wheel.size = path.stat().st_size
        with Archive(path) as archive:
            wheel.listing = [info.orig_filename for info in archive.infos]
            read_metadata(wheel, archive)
            _read_members(wheel, archive)
        wheel.is_readable = True
    except DamagedArchiveError as error:
        wheel.defects.append(unreadable("", error))
    except OSError as error:
        message = f"cannot be read: {error.strerror}"
        wheel.defects.append(Defect("archive", "", message, "Check the path and its permissions."))
    return wheel


def _read_members(wheel: WheelFacts, archive: Archive) -> None:
    # Of two members with one name, an installer keeps the last.
    infos = {i.orig_filename: i for i in archive.infos if not i.orig_filename.endswith("/")}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        large = {
            name: pool.submit(_read_member, wheel, archive, info)
            for name, info in sorted(infos.items(), key=lambda item: -item[1].file_size)
            if info.file_size >= _WORTH_A_THREAD
        }
        small = {n: _read_member(wheel, archive, i) for n, i in infos.items() if n not in large}
        wheel.members = {n: large[n].result() if n in large else small[n] for n in infos}
    finally:
        pool.shutdown(cancel_futures=True)
    # Threads finish in any order.
    wheel.binaries = dict(sorted(wheel.binaries.items()))
    wheel.foreign_binaries = dict(sorted(wheel.foreign_binaries.items()))
    wheel.defects = sorted(set(wheel.defects))


def _read_member(wheel: WheelFacts, archive: Archive, info: zipfile.ZipInfo) -> MemberFacts:
    name, size, digest = info.orig_filename, info.file_size, ""
    algorithm = (wheel.record or {}).get(name, Entry()).hash.partition("=")[0]
    hashed = hashlib.new(algorithm if algorithm in _STRONG_HASHES else "sha256")
    try:
        member = archive.open(info)
        if size >= _WORTH_TWO_THREADS:
            _hash_alongside(hashed, member.blocks())
        else:
            for block in member.blocks():
                hashed.update(block)
        digest = Entry.of_hash(hashed, size).hash
        read_binary(wheel, name, member)
    except DamagedArchiveError as error:
        wheel.defects.append(unreadable(name, error))
    return MemberFacts(size, info.compress_size, digest, stat.S_ISLNK(info.external_attr >> 16))


def _hash_alongside(hashed: Hash, blocks: Iterable[bytes]) -> None:
    """One library is most of a wheel, and inflating it cannot be shared out. Hashing it can."""
    pending: collections.deque[Future[None]] = collections.deque()
    with ThreadPoolExecutor(1) as hasher:
        for block in blocks:
            pending.append(hasher.submit(hashed.update, block))
            if len(pending) > _BLOCKS_IN_FLIGHT:
                pending.popleft().result()
