"""Copies a wheel under other tags. Only WHEEL and RECORD are compressed again."""

import re
import zipfile
from collections.abc import Collection, Mapping
from typing import BinaryIO

from packaging.tags import Tag
from zlib_ng import zlib_ng

from jaxlib_builder.wheels.archive import Archive
from jaxlib_builder.wheels.deflate import deflate_chunk
from jaxlib_builder.wheels.layout import SIGNATURES
from jaxlib_builder.wheels.record import Entry, format_record
from jaxlib_builder.wheels.zip_writer import ZipEntry, ZipWriter


def copy_with_tags(
    archive: Archive,
    dist_info: str,
    record: Mapping[str, Entry],
    tags: Collection[Tag],
    file: BinaryIO,
) -> None:
    """RECORD's signatures are left out, since they would no longer match it."""
    wheel_name = f"{dist_info}/WHEEL"
    old = [info for info in archive.infos if info.orig_filename == wheel_name][-1]
    wheel_file = _with_tags(archive.read(old), tags)
    stale = {f"{dist_info}/{name}" for name in SIGNATURES}
    entries = {name: entry for name, entry in record.items() if name not in stale}
    entries[wheel_name] = Entry.of(wheel_file)
    rewritten = {wheel_name: wheel_file, f"{dist_info}/RECORD": format_record(entries)}
    writer = ZipWriter(file)
    for info in archive.infos:
        if info.orig_filename in rewritten:
            _replace(writer, info, rewritten[info.orig_filename])
        elif info.orig_filename not in stale:
            _copy(writer, archive, info)
    writer.finish()


def _with_tags(wheel_file: bytes, tags: Collection[Tag]) -> bytes:
    headers = wheel_file.decode().replace("\r\n", "\n").partition("\n\n")[0].splitlines()
    kept = [line for line in headers if not re.match("tag:", line, re.IGNORECASE)]
    return "".join(f"{line}\n" for line in [*kept, *sorted(f"Tag: {t}" for t in tags)]).encode()


def _entry_like(info: zipfile.ZipInfo) -> ZipEntry:
    entry = ZipEntry(info.orig_filename, info.file_size, info.date_time)
    entry.mode = info.external_attr >> 16 or entry.mode
    entry.method, entry.crc, entry.packed_size = info.compress_type, info.CRC, info.compress_size
    return entry


def _replace(writer: ZipWriter, info: zipfile.ZipInfo, content: bytes) -> None:
    entry = _entry_like(info)
    entry.method, entry.size, entry.crc = zipfile.ZIP_DEFLATED, len(content), zlib_ng.crc32(content)
    writer.begin(entry)
    writer.file.write(deflate_chunk(content, b"", True, "default"))
    writer.end(entry)


def _copy(writer: ZipWriter, archive: Archive, info: zipfile.ZipInfo) -> None:
    entry = _entry_like(info)
    writer.begin(entry)
    for block in archive.open(info).packed_blocks():
        writer.file.write(block)
    writer.end(entry)
