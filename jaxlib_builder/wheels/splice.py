"""Makes a wheel from members of others, which are copied without being compressed again."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from zlib_ng import zlib_ng

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.wheels.archive import Archive, DamagedArchiveError
from jaxlib_builder.wheels.layout import dist_info_folders
from jaxlib_builder.wheels.record import Entry, format_record, parse_record
from jaxlib_builder.wheels.zip_writer import ZipEntry, ZipWriter, deflate_chunk, source_date


class Member(NamedTuple):
    """A file that is still inside its wheel, with its line of that wheel's RECORD."""

    archive: Archive
    info: zipfile.ZipInfo
    entry: Entry


class PackedWheel(Archive):
    """An open wheel. `metadata` has the files of its .dist-info, and `contents` all others."""

    def __init__(self, path: Path) -> None:
        try:
            super().__init__(path)
            infos = {info.orig_filename: info for info in self.infos if not info.is_dir()}
            (folder,) = dist_info_folders(infos)
            if not {f"{folder}/METADATA", f"{folder}/WHEEL"} <= infos.keys():
                raise ValueError(folder)
            self.record = parse_record(self.read(infos.pop(f"{folder}/RECORD")))
        except (DamagedArchiveError, KeyError, ValueError) as error:
            raise RefusedError(
                f"{path} is not a sound wheel.", f"`jaxlib-builder verify {path}` says why."
            ) from error
        members = {n: Member(self, info, self.record.get(n, Entry())) for n, info in infos.items()}
        self.contents = {n: each for n, each in members.items() if not n.startswith(f"{folder}/")}
        others = (name for name in members if name not in self.contents)
        self.metadata = {name.partition("/")[2]: members[name] for name in others}

    def read_metadata(self, name: str) -> bytes:
        return self.read(self.metadata[name].info)


def splice(
    path: Path,
    contents: Mapping[str, Member | bytes],
    dist_info: str,
    metadata: Mapping[str, Member | bytes],
) -> None:
    """Writes `contents`, then `metadata` inside the folder `dist_info`, then their RECORD."""
    members = {name: contents[name] for name in sorted(contents)}
    members |= {f"{dist_info}/{name}": metadata[name] for name in sorted(metadata)}
    record = {n: m.entry if isinstance(m, Member) else Entry.of(m) for n, m in members.items()}
    members[f"{dist_info}/RECORD"] = format_record(record | {f"{dist_info}/RECORD": Entry()})
    with path.open("wb") as file:
        writer = ZipWriter(file)
        for name, member in members.items():
            if isinstance(member, Member):
                copy_packed(writer, entry_like(member.info, name), member.archive, member.info)
            else:
                write_bytes(writer, ZipEntry(name, len(member), source_date()), member)
        writer.finish()


def entry_like(info: zipfile.ZipInfo, name: str) -> ZipEntry:
    """Returns an entry with the size, time and mode of an existing member."""
    entry = ZipEntry(name, info.file_size, info.date_time)
    entry.mode = info.external_attr >> 16 or entry.mode
    return entry


def copy_packed(
    writer: ZipWriter, entry: ZipEntry, archive: Archive, info: zipfile.ZipInfo
) -> None:
    entry.method, entry.crc, entry.packed_size = info.compress_type, info.CRC, info.compress_size
    writer.begin(entry)
    writer.file.writelines(archive.open(info).packed_blocks())
    writer.end(entry)


def write_bytes(writer: ZipWriter, entry: ZipEntry, content: bytes) -> None:
    entry.size, entry.crc = len(content), zlib_ng.crc32(content)
    writer.begin(entry)
    writer.file.write(deflate_chunk(content, b"", True))
    writer.end(entry)
