"""Adds to a wheel's facts what its `.dist-info` folder says."""

import dataclasses
import json
import zipfile
from collections.abc import Callable
from typing import Any, TypeVar

from packaging.requirements import Requirement

from jaxlib_builder.verify.check import Defect
from jaxlib_builder.verify.entry_points import defines, parse_entry_points, sources_of
from jaxlib_builder.verify.facts import EntryPoint, WheelFacts
from jaxlib_builder.wheels.archive import MAX_MEMBERS, Archive, LimitError
from jaxlib_builder.wheels.headers import parse_headers
from jaxlib_builder.wheels.layout import dist_info_folders, installed_path
from jaxlib_builder.wheels.member import DamagedArchiveError
from jaxlib_builder.wheels.record import Entry, parse_record

T = TypeVar("T")

_MAX_TEXT_BYTES = 4 << 20
_MAX_SOURCE_BYTES = 256 << 10  # A syntax tree is a hundred times the size of its source.
_REBUILD = "Correct what generates it, and pack the wheel again."


def unreadable(member: str, error: DamagedArchiveError) -> Defect:
    if isinstance(error, LimitError):
        advice = "No real wheel is that large. Check what was packed into it."
        return Defect("limits", member, str(error), advice)
    return Defect("archive", member, str(error), "Download or build the wheel again.")


def read_metadata(wheel: WheelFacts, archive: Archive) -> None:
    folders = dist_info_folders(wheel.listing)
    if len(folders) != 1:
        message = f"has {len(folders)} .dist-info folders, and a wheel has one"
        advice = "Pack it from a clean tree, with its own metadata and no other."
        wheel.defects.append(Defect("metadata", ", ".join(folders[:5]), message, advice))
        return
    wheel.dist_info = folders[0]
    files = _Files(wheel, archive, {installed_path(i.orig_filename): i for i in archive.infos})
    wheel.record = files.parse("RECORD", _parse_record, "record", is_required=True)
    wheel.metadata = files.parse("METADATA", parse_headers, "metadata", is_required=True)
    wheel.wheel_file = files.parse("WHEEL", parse_headers, "metadata", is_required=True)
    wheel.build_record = files.parse("jaxlib-builder.json", _parse_build_record, "metadata")
    entry_points = files.parse("entry_points.txt", parse_entry_points, "entry-point") or []
    wheel.entry_points = [files.looked_up(entry_point) for entry_point in entry_points]
    for text in (wheel.metadata or {}).get("requires-dist", []):
        try:
            wheel.requirements.append(Requirement(text))
        except (RecursionError, ValueError) as error:
            message = f"requires {text!r}, which is invalid: {str(error).splitlines()[0]}"
            member = f"{wheel.dist_info}/METADATA"
            wheel.defects.append(Defect("requirements", member, message, _REBUILD))


@dataclasses.dataclass
class _Files:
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
                if file != "RECORD" and info.file_size > _MAX_TEXT_BYTES:
                    raise LimitError(f"is larger than the limit of {_MAX_TEXT_BYTES >> 20} MiB")
                return parse(self.archive.read(info))
            if is_required:
                self.wheel.defects.append(Defect(check, member, "is missing", _REBUILD))
        except DamagedArchiveError as error:
            self.wheel.defects.append(unreadable(member, error))
        except (RecursionError, ValueError) as error:
            self.wheel.defects.append(Defect(check, member, f"is malformed: {error}", _REBUILD))
        return None

    def looked_up(self, entry_point: EntryPoint) -> EntryPoint:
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


def _parse_record(content: bytes) -> dict[str, Entry]:
    if content.count(b"\n") > 2 * MAX_MEMBERS:
        raise LimitError(f"lists more than the limit of {MAX_MEMBERS:,} members")
    return parse_record(content)


def _parse_build_record(content: bytes) -> dict[str, Any]:
    match json.loads(content):
        case {"options": dict(), "components": dict()} as record:
            features = record.get("cpu_features", [])
            if not (isinstance(features, list) and all(isinstance(f, str) for f in features)):
                raise ValueError("its cpu_features are not a list of names")
            return dict(record)
    raise ValueError("it has no options and components")
