"""Opens a wheel that nobody has vouched for, and refuses one that is past the limits."""

import io
import os
import stat
import struct
import zipfile
from pathlib import Path
from typing import Self

from jaxlib_builder.wheels.member import DamagedArchiveError, Member

MAX_MEMBERS = 100_000
MAX_UNPACKED_BYTES = 32 << 30
MAX_LISTING_BYTES = 32 << 20  # The zip directory, and each file that is read whole.

# signature, flags, CRC, packed size, size, name length, extra length
_LOCAL_HEADER = struct.Struct("<4s2xH6xIIIHH")
_ENCRYPTED, _SIZES_FOLLOW_DATA, _UTF8 = 1, 1 << 3, 1 << 11
_SEE_ZIP64 = 0xFFFFFFFF


class LimitError(DamagedArchiveError):
    pass


class Archive:
    """Its members can be read from several threads at once."""

    def __init__(self, path: Path) -> None:
        if not stat.S_ISREG(path.stat().st_mode):
            raise DamagedArchiveError("is not a regular file")
        self._file = _GuardedFile(path)
        try:
            self.infos, self._end_of_data = _read_directory(self._file)
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def open(self, info: zipfile.ZipInfo) -> Member:
        if info.flag_bits & _ENCRYPTED:
            raise DamagedArchiveError("is encrypted")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DamagedArchiveError("is neither stored nor deflated, as installers require")
        start = self._start_of_data(info)
        if start + info.compress_size > self._end_of_data:
            raise DamagedArchiveError("runs past the end of the archive's data")
        return Member(self._file.fileno(), start, info)

    def read(self, info: zipfile.ZipInfo) -> bytes:
        if info.file_size > MAX_LISTING_BYTES:
            raise LimitError(f"is larger than the limit of {MAX_LISTING_BYTES >> 20} MiB")
        return b"".join(self.open(info).blocks())

    def _start_of_data(self, info: zipfile.ZipInfo) -> int:
        """Streaming installers believe the local header, so it must agree with the directory."""
        descriptor, offset = self._file.fileno(), info.header_offset
        if not 0 <= offset <= self._end_of_data - _LOCAL_HEADER.size:
            raise DamagedArchiveError("lies outside the archive")
        header = _LOCAL_HEADER.unpack(os.pread(descriptor, _LOCAL_HEADER.size, offset))
        signature, flags, crc, packed_size, size, name_length, extra_length = header
        name = os.pread(descriptor, name_length, offset + _LOCAL_HEADER.size)
        agrees = flags & _SIZES_FOLLOW_DATA or (
            crc == info.CRC
            and packed_size in (info.compress_size, _SEE_ZIP64)
            and size in (info.file_size, _SEE_ZIP64)
        )
        decoded = name.decode("utf-8" if flags & _UTF8 else "cp437", "replace")
        if signature != b"PK\3\4" or decoded != info.orig_filename or not agrees:
            raise DamagedArchiveError("has a header that contradicts the zip directory")
        return int(offset + _LOCAL_HEADER.size + name_length + extra_length)


class _GuardedFile(io.FileIO):
    """zipfile parses all of the directory before it can be asked how long that is."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_LISTING_BYTES:
            raise LimitError(f"has a zip directory past the limit of {MAX_LISTING_BYTES >> 20} MiB")
        data = super().read(size)
        if (count := data.count(b"PK\1\2")) > MAX_MEMBERS:
            raise LimitError(f"has {count:,} members, and the limit is {MAX_MEMBERS:,}")
        return data


def _read_directory(file: _GuardedFile) -> tuple[list[zipfile.ZipInfo], int]:
    try:
        with zipfile.ZipFile(file) as archive:
            infos, end_of_data = archive.infolist(), archive.start_dir
    except (zipfile.BadZipFile, NotImplementedError, OverflowError, ValueError) as error:
        if os.pread(file.fileno(), 4, 0) == b"PK\3\4":
            raise DamagedArchiveError(f"is a truncated or damaged zip archive ({error})") from error
        raise DamagedArchiveError("is not a zip archive") from error
    if (total := sum(info.file_size for info in infos)) > MAX_UNPACKED_BYTES:
        raise LimitError(
            f"unpacks to {total / 2**30:,.1f} GiB, and the limit is {MAX_UNPACKED_BYTES >> 30} GiB"
        )
    if sum(info.compress_size for info in infos) > end_of_data:
        raise DamagedArchiveError("has members that overlap or are cut short")
    return infos, end_of_data
