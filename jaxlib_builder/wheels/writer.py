"""Writes wheels whose bytes depend on their contents alone."""

import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path

from packaging.tags import Tag
from packaging.version import Version

from jaxlib_builder import __version__
from jaxlib_builder.wheels.record import Entry, format_record

Content = bytes | Path

_EARLIEST_ZIP_TIME = (1980, 1, 1, 0, 0, 0)


def write_wheel(
    folder: Path,
    package: str,
    version: Version,
    tag: Tag,
    members: Mapping[str, Content],
    dist_info: Mapping[str, Content],
) -> Path:
    """Writes `members`, then `dist_info` with WHEEL and RECORD added, and returns the file."""
    stem = f"{package}-{version}"
    metadata = {**dist_info, "WHEEL": _wheel_file(tag)}
    # The specification wants the metadata last, where it can be amended cheaply.
    ordered = sorted(members.items()) + [
        (f"{stem}.dist-info/{member}", content) for member, content in sorted(metadata.items())
    ]
    path = folder / f"{stem}-{tag}.whl"
    record = {}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in ordered:
            data = content.read_bytes() if isinstance(content, Path) else content
            _add(archive, member, data)
            record[member] = Entry.of(data)
        record_member = f"{stem}.dist-info/RECORD"
        _add(archive, record_member, format_record({**record, record_member: Entry()}))
    return path


def _wheel_file(tag: Tag) -> bytes:
    return (
        "Wheel-Version: 1.0\n"
        f"Generator: jaxlib-builder ({__version__})\n"
        "Root-Is-Purelib: false\n"
        f"Tag: {tag}\n"
    ).encode()


def _add(archive: zipfile.ZipFile, member: str, data: bytes) -> None:
    info = zipfile.ZipInfo(member, _EARLIEST_ZIP_TIME)
    info.external_attr = (stat.S_IFREG | (0o755 if member.endswith(".so") else 0o644)) << 16
    archive.writestr(info, data, zipfile.ZIP_DEFLATED)
