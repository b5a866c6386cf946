"""Everything that the checks need to know about a wheel, read in one pass."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from jaxlib_builder.binaries.elf import ELF_MAGIC, Elf, read_elf
from jaxlib_builder.binaries.fatbin import GpuCode
from jaxlib_builder.wheels.record import Entry, parse_record


@dataclass(frozen=True)
class WheelFacts:
    path: Path
    tags: frozenset[Tag]
    members: dict[str, Entry]
    record_member: str
    record: dict[str, Entry]
    binaries: dict[str, Elf]

    @property
    def gpu_code(self) -> GpuCode:
        code = GpuCode()
        for binary in self.binaries.values():
            code |= binary.gpu_code
        return code


class UnreadableWheelError(Exception):
    def __init__(self, member: str, reason: str) -> None:
        super().__init__(reason)
        self.member = member


def read_facts(path: Path) -> WheelFacts:
    members, binaries, record = {}, {}, {}
    member = ""
    try:
        tags = parse_wheel_filename(path.name)[3]
        record_member = "-".join(path.name.split("-")[:2]) + ".dist-info/RECORD"
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                if member in members:
                    raise ValueError("it is in the archive twice")
                if member.endswith("/"):
                    continue
                content = archive.read(member)
                members[member] = Entry.of(content)
                if content.startswith(ELF_MAGIC):
                    binaries[member] = read_elf(io.BytesIO(content))
                elif member == record_member:
                    record = parse_record(content)
    except (EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UnreadableWheelError(member, str(error)) from error
    return WheelFacts(path, tags, members, record_member, record, binaries)
