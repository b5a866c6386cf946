"""Reads a wheel's facts in one pass over its members: metadata, hashes and native code."""

import dataclasses
import hashlib
import json
import os
import re
import stat
import sys
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from packaging.requirements import Requirement

from jaxlib_builder.binaries.elf import Elf, is_host_program, read_elf
from jaxlib_builder.binaries.elf_tables import ELF_MAGIC
from jaxlib_builder.binaries.ffi import read_ffi_version
from jaxlib_builder.binaries.foreign import read_foreign
from jaxlib_builder.binaries.gpu import read_gpu_code
from jaxlib_builder.verify.checks.entry_points import defines, parse_entry_points, sources_of
from jaxlib_builder.verify.checks.members import record_mismatch
from jaxlib_builder.verify.facts import Binary, EntryPoint, MemberFacts, WheelFacts
from jaxlib_builder.verify.findings import Defect, first_of_each_kind
from jaxlib_builder.verify.linkage import read_linkage
from jaxlib_builder.wheels.archive import (
    MAX_MEMBERS,
    Archive,
    DamagedArchiveError,
    LimitError,
    Member,
    bytes_in_memory,
)
from jaxlib_builder.wheels.dist_info import BUILD_RECORD, parse_headers
from jaxlib_builder.wheels.layout import WheelName, dist_info_folders, installed_path
from jaxlib_builder.wheels.record import Entry, record_entries

_STRONG_HASHES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b")

_MAX_THREADS = 3  # Each may hold 30 MiB.
_WORTH_A_THREAD = 1 << 20

T = TypeVar("T")

_MAX_BINARIES = 5000
_MAX_RECORD_BYTES = 24 << 20  # The zip directory's names, each with a hash.
_MAX_TEXT_BYTES = 4 << 20
_MAX_TEXT_LINES = 10_000
_MAX_JSON_VALUES = 200_000
_MAX_SOURCE_BYTES = 256 << 10  # A syntax tree is a hundred times the size of its source.
_REBUILD = "Correct what generates it, and pack the wheel again."

_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|pyd)$")
_LINKER_SCRIPT = (b"INPUT", b"GROUP", b"/* GNU", b"OUTPUT")


def read_facts(path: Path) -> WheelFacts:
    """Reads a wheel without unpacking or running it. What is unreadable becomes a defect."""
    wheel = WheelFacts(path)
    try:
        wheel.name = WheelName.parse(path.name)
    except ValueError as error:
        advice = "Name it DISTRIBUTION-VERSION-PYTHON-ABI-PLATFORM.whl."
        wheel.defects.append(Defect("metadata", "", str(error), advice))
    try:
        wheel.size = path.stat().st_size
        with Archive(path) as archive:
            read_metadata(wheel, archive)
            _read_members(wheel, archive)
        wheel.is_readable = True
    except DamagedArchiveError as error:
        wheel.binaries.clear()
        wheel.defects.append(damage_defect("", error))
    except OSError as error:
        message = f"cannot be read: {error.strerror}"
        wheel.defects.append(Defect("archive", "", message, "Check the path and its permissions."))
    return wheel


def _read_members(wheel: WheelFacts, archive: Archive) -> None:
    # Of two members with one name, an installer keeps the last.
    infos = {i.orig_filename: i for i in archive.infos if not i.orig_filename.endswith("/")}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        by_size = sorted(
            (info for info in infos.values() if info.file_size >= _WORTH_A_THREAD),
            key=lambda info: -info.file_size,
        )
        large = {i.orig_filename: pool.submit(_read_member, wheel, archive, i) for i in by_size}
        members = {n: _read_member(wheel, archive, i) for n, i in infos.items() if n not in large}
        members |= {name: future.result() for name, future in large.items()}
        wheel.members = {name: members[name] for name in infos}
    finally:
        pool.shutdown(cancel_futures=True)
    # Threads finish in any order.
    wheel.binaries = dict(sorted(wheel.binaries.items()))
    wheel.foreign_binaries = dict(sorted(wheel.foreign_binaries.items()))
    wheel.defects = list(first_of_each_kind(sorted(set(wheel.defects))))


def _read_member(wheel: WheelFacts, archive: Archive, info: zipfile.ZipInfo) -> MemberFacts:
    name, size, actual = info.orig_filename, info.file_size, Entry()
    listed = (wheel.record or {}).get(name)
    algorithm = listed.hash.partition("=")[0] if listed else ""
    hashed = hashlib.new(algorithm if algorithm in _STRONG_HASHES else "sha256")
    try:
        member = archive.open(info)
        for block in member.blocks():
            hashed.update(block)
        actual = Entry.of_hash(hashed, size)
        _read_binary(wheel, name, member)
    except DamagedArchiveError as error:
        wheel.defects.append(damage_defect(name, error))
    limit_binaries(wheel)
    is_symlink = stat.S_ISLNK(info.external_attr >> 16)
    return MemberFacts(size, info.compress_size, record_mismatch(listed, actual), is_symlink)


def limit_binaries(wheel: WheelFacts) -> None:
    if len(wheel.binaries) + len(wheel.foreign_binaries) > _MAX_BINARIES:
        raise LimitError(f"has more than the limit of {_MAX_BINARIES:,} binaries")


def damage_defect(member: str, error: DamagedArchiveError) -> Defect:
    if isinstance(error, LimitError):
        advice = "No real wheel is that large. Check what was packed into it."
        return Defect("limits", member, str(error), advice)
    return Defect("archive", member, sys.intern(str(error)), "Download or build the wheel again.")


def read_metadata(wheel: WheelFacts, archive: Archive) -> None:
    wheel.listing = [info.orig_filename for info in archive.infos]
    folders = dist_info_folders(wheel.listing)
    if len(folders) != 1:
        message = f"has {len(folders)} .dist-info folders, and a wheel has one"
        advice = "Pack it from a clean tree, with its own metadata and no other."
        wheel.defects.append(Defect("metadata", ", ".join(folders[:5]), message, advice))
        return
    wheel.dist_info = folders[0]
    files = _DistInfoReader(
        wheel, archive, {installed_path(i.orig_filename): i for i in archive.infos}
    )
    wheel.record = files.parse("RECORD", files.record, "record", is_required=True)
    wheel.metadata = files.parse("METADATA", _parse_headers, "metadata", is_required=True)
    wheel.wheel_file = files.parse("WHEEL", _parse_headers, "metadata", is_required=True)
    wheel.build_record = files.parse(BUILD_RECORD, _parse_build_record, "metadata")
    entry_points = files.parse("entry_points.txt", _parse_entry_points, "entry-point") or []
    wheel.entry_points = [
        files.with_attribute_looked_up(entry_point) for entry_point in entry_points
    ]
    for text in (wheel.metadata or {}).get("requires-dist", []):
        try:
            wheel.requirements.append(Requirement(text))
        except (RecursionError, ValueError) as error:
            message = f"requires {text!r}, which is invalid: {str(error).splitlines()[0]}"
            member = f"{wheel.dist_info}/METADATA"
            wheel.defects.append(Defect("requirements", member, message, _REBUILD))


@dataclasses.dataclass
class _DistInfoReader:
    wheel: WheelFacts
    archive: Archive
    infos: dict[str, zipfile.ZipInfo]
    source_budget: int = 16 * _MAX_SOURCE_BYTES

    def parse(
        self, file: str, parse: Callable[[bytes], T], check: str, *, is_required: bool = False
    ) -> T | None:
        member = f"{self.wheel.dist_info}/{file}"
        try:
            if (info := self.infos.get(member)) and info.orig_filename == member:
                limit = _MAX_RECORD_BYTES if file == "RECORD" else _MAX_TEXT_BYTES
                if info.file_size > limit:
                    raise LimitError(f"is larger than the limit of {limit >> 20} MiB")
                return parse(self.archive.read(info))
            if is_required:
                self.wheel.defects.append(Defect(check, member, "is missing", _REBUILD))
        except DamagedArchiveError as error:
            self.wheel.defects.append(damage_defect(member, error))
        except (RecursionError, ValueError) as error:
            self.wheel.defects.append(Defect(check, member, f"is malformed: {error}", _REBUILD))
        return None

    def record(self, content: bytes) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        room = _MAX_RECORD_BYTES
        for name, entry in record_entries(content, entries):
            info = self.infos.get(installed_path(name))
            # The zip directory's copy of the name serves for both.
            entries[info.orig_filename if info and info.orig_filename == name else name] = entry
            if len(entries) > MAX_MEMBERS:
                raise LimitError(f"lists more than the limit of {MAX_MEMBERS:,} members")
            if (room := room - bytes_in_memory(name) - bytes_in_memory("".join(entry))) < 0:
                raise LimitError(f"is larger than the limit of {_MAX_RECORD_BYTES >> 20} MiB")
        return entries

    def with_attribute_looked_up(self, entry_point: EntryPoint) -> EntryPoint:
        info = next(filter(None, map(self.infos.get, sources_of(entry_point.module))), None)
        room = min(_MAX_SOURCE_BYTES, self.source_budget)
        if not (info and entry_point.attribute and info.file_size <= room):
            return entry_point
        self.source_budget -= info.file_size
        try:
            source = self.archive.read(info)
        except DamagedArchiveError:
            return entry_point  # Reported when the member is hashed.
        return entry_point._replace(lacks_attribute=not defines(source, entry_point.attribute))


def _parse_headers(content: bytes) -> dict[str, list[str]]:
    _limit_lines(content.replace(b"\r\n", b"\n").partition(b"\n\n")[0])
    return parse_headers(content)


def _parse_entry_points(content: bytes) -> list[EntryPoint]:
    _limit_lines(content)
    return parse_entry_points(content)


def _limit_lines(content: bytes) -> None:
    if max(content.count(b"\n"), content.count(b"\r")) > _MAX_TEXT_LINES:
        raise LimitError(f"has more than the limit of {_MAX_TEXT_LINES:,} lines")


def _parse_build_record(content: bytes) -> dict[str, Any]:
    if sum(map(content.count, b",[{")) > _MAX_JSON_VALUES:
        raise LimitError(f"has more than the limit of {_MAX_JSON_VALUES:,} values")
    match json.loads(content):
        case {"options": dict(), "components": dict()} as record:
            features = record.get("cpu_features", [])
            if not (isinstance(features, list) and all(isinstance(f, str) for f in features)):
                raise ValueError("its cpu_features are not a list of names")
            _check_origins(record.get("prebuilt_xla"))
            return dict(record)
    raise ValueError("it has no options and components")


def _check_origins(origins: object) -> None:
    match origins:
        case None:
            pass
        case {"base": dict(), "compiled": list(), "from_checkout": list(), "reused": list()}:
            pass
        case _:
            raise ValueError("its prebuilt_xla does not say where the members are from")


def _read_binary(wheel: WheelFacts, name: str, member: Member) -> None:
    read_binary_needs(wheel, name, member)
    if not (binary := wheel.binaries.get(name)):
        return
    with _malformed_as_defect(wheel, name, "elf", "is a malformed binary"):
        read_linkage(binary, member, promises_3_12=_promises_3_12_or_later(wheel))
        with _malformed_as_defect(wheel, name, "fatbin", "has malformed GPU code"):
            binary.fatbins = read_gpu_code(member)
        binary.ffi_version = read_ffi_version(member, binary.elf.machine)


def read_binary_needs(
    wheel: WheelFacts, name: str, member: Member, read: Callable[[Member], Elf] = read_elf
) -> None:
    """Records what a binary needs from the system, without reading its symbols or GPU code."""
    start = member.read(8)
    if not (start.startswith(ELF_MAGIC) or _SHARED_LIBRARY.search(name)):
        return
    with _malformed_as_defect(wheel, name, "elf", "is a malformed binary"):
        if _is_loadable_elf(wheel, name, member, start):
            wheel.binaries[name] = Binary(read(member))


@contextmanager
def _malformed_as_defect(wheel: WheelFacts, name: str, check: str, problem: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        advice = "Build it again, and check any step that strips or patches it."
        wheel.defects.append(Defect(check, name, sys.intern(f"{problem}: {error}"), advice))


def _is_loadable_elf(wheel: WheelFacts, name: str, member: Member, start: bytes) -> bool:
    if start.startswith(ELF_MAGIC) and is_host_program(member):
        return True
    if not _SHARED_LIBRARY.search(name):
        return False
    if start.startswith(_LINKER_SCRIPT):
        wheel.linker_scripts.append(name)
        return False
    if not (foreign := read_foreign(member)):
        raise ValueError("it is named like a shared library, but is none")
    wheel.foreign_binaries[name] = foreign
    return False


def _promises_3_12_or_later(wheel: WheelFacts) -> bool:
    return any(re.match(r"cp3(1[2-9]|[2-9]\d)", tag.abi) for tag in wheel.tags)
