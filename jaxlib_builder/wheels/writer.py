"""Writes wheels whose bytes depend on their contents alone, on any number of threads."""

import collections
import hashlib
import io
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from packaging.tags import Tag
from packaging.version import Version
from zlib_ng import zlib_ng

from jaxlib_builder import __version__
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.system.files import atomic_write
from jaxlib_builder.wheels.record import Entry, format_record
from jaxlib_builder.wheels.zip_writer import (
    WINDOW_BYTES,
    ZLIB_NG,
    Deflater,
    ZipEntry,
    ZipTime,
    ZipWriter,
    source_date,
)

Content = bytes | Path

_MAX_THREADS = 12  # One thread reads and hashes for all, and keeps no more than these busy.
_WORTH_A_THREAD = 4 << 10


class Source(NamedTuple):
    """A member to write. A `str` is a file's path, in a fraction of a Path's memory."""

    name: str
    content: Content | str
    is_executable: bool = False


class _Chunk(NamedTuple):
    entry: ZipEntry
    is_first: bool
    is_last: bool


def write_wheel(
    folder: Path,
    package: str,
    version: Version,
    tag: Tag,
    members: Mapping[str, Content],
    dist_info: Mapping[str, Content],
    programs: Collection[str] = (),
) -> Path:
    """Writes `members`, then `dist_info` with WHEEL and RECORD added, and returns the file."""
    stem = f"{package}-{version}"
    metadata = {**dist_info, "WHEEL": _wheel_file(tag)}
    contents = {**members, **{f"{stem}.dist-info/{n}": each for n, each in metadata.items()}}
    sources = [Source(n, each, n.endswith(".so") or n in programs) for n, each in contents.items()]
    path = folder / f"{stem}-{tag}.whl"
    write_archive(path, sources, f"{stem}.dist-info")
    return path


def write_archive(
    path: Path,
    sources: Iterable[Source],
    dist_info: str,
    deflater: Deflater = ZLIB_NG,
    threads: int | None = None,
) -> None:
    """Streams the sources into `path` in a fixed order, and ends with their RECORD."""
    # The specification wants the metadata last, where it can be amended cheaply.
    ordered = sorted(sources, key=lambda each: (each.name.startswith(f"{dist_info}/"), each.name))
    chunks = _chunks_with_record(
        ordered, f"{dist_info}/RECORD", source_date(), deflater.chunk_bytes
    )
    threads = min(threads or os.cpu_count() or 1, _MAX_THREADS)
    pending: collections.deque[tuple[_Chunk, Future[bytes]]] = collections.deque()
    with atomic_write(path) as file, ThreadPoolExecutor(threads) as pool:
        archive = ZipWriter(file)
        for chunk, data, before in chunks:
            if len(data) >= _WORTH_A_THREAD:
                packed = pool.submit(deflater.compress, data, before, chunk.is_last)
            else:
                packed = Future()
                packed.set_result(deflater.compress(data, before, chunk.is_last))
            pending.append((chunk, packed))
            if len(pending) > threads + 4:
                _write(archive, *pending.popleft())
        for waiting in pending:
            _write(archive, *waiting)
        archive.finish()


def _write(archive: ZipWriter, chunk: _Chunk, packed: Future[bytes]) -> None:
    if chunk.is_first:
        archive.begin(chunk.entry)
    archive.file.write(packed.result())
    if chunk.is_last:
        archive.end(chunk.entry)


def _chunks_with_record(
    sources: Iterable[Source], record_name: str, time: ZipTime, chunk_bytes: int
) -> Iterator[tuple[_Chunk, bytes, bytes]]:
    record: dict[str, Entry] = {}
    for source in sources:
        yield from _chunks(source, time, record, chunk_bytes)
    record[record_name] = Entry()
    content = format_record(record)
    record.clear()
    yield from _chunks(Source(record_name, content), time, {}, chunk_bytes)


def _chunks(
    source: Source, time: ZipTime, record: dict[str, Entry], chunk_bytes: int
) -> Iterator[tuple[_Chunk, bytes, bytes]]:
    """Yields each chunk with its data and the data before it, and adds the source to `record`."""
    content = source.content
    with io.BytesIO(content) if isinstance(content, bytes) else Path(content).open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        mode = stat.S_IFREG | (0o755 if source.is_executable else 0o644)
        entry, hashed, before = ZipEntry(source.name, size, time, mode), hashlib.sha256(), b""
        for start in range(0, max(size, 1), chunk_bytes):
            # One byte more shows a file that has grown. Asking for a whole chunk is slow.
            data = file.read(min(chunk_bytes, size - start + 1))
            if len(data) != min(chunk_bytes, size - start):
                raise BuilderError(
                    f"{source.name} changed while it was being packed.",
                    "Wait for whatever writes it, and run the command again.",
                )
            hashed.update(data)
            entry.crc = zlib_ng.crc32(data, entry.crc)
            yield _Chunk(entry, start == 0, start + chunk_bytes >= size), data, before
            before = data[-WINDOW_BYTES:]
    record[source.name] = Entry.of_hash(hashed, size)


def _wheel_file(tag: Tag) -> bytes:
    return (
        "Wheel-Version: 1.0\n"
        f"Generator: jaxlib-builder ({__version__})\n"
        "Root-Is-Purelib: false\n"
        f"Tag: {tag}\n"
    ).encode()
