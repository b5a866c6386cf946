"""Bounds-checked reads. Every reader here raises ValueError for a malformed file."""

import io
import os
import struct
from typing import Any, NamedTuple, Protocol, Self

MAX_TABLE_BYTES = 64 << 20
_SCAN_BYTES = 1 << 20


class Seekable(Protocol):
    def seek(self, offset: int, whence: int = ..., /) -> int: ...

    def read(self, size: int, /) -> bytes: ...


class Region(NamedTuple):
    """A named stretch of a file. Nothing is read until it is asked for."""

    file: Seekable
    name: str
    start: int
    size: int

    @classmethod
    def of(cls, content: Seekable | bytes, name: str = "the file") -> Self:
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        return cls(file, name, 0, file.seek(0, os.SEEK_END))

    def part(self, name: str, offset: int, size: int) -> "Region":
        if offset + size > self.size:
            raise ValueError(f"{name} runs past the end of {self.name}")
        return Region(self.file, name, self.start + offset, size)

    def peek(self, offset: int, size: int) -> bytes:
        """Reads `size` bytes from an offset, or fewer if the region ends first."""
        self.file.seek(self.start + offset)
        return self.file.read(max(0, min(size, self.size - offset)))

    def read(self) -> bytes:
        if self.size > MAX_TABLE_BYTES:
            raise ValueError(f"{self.name} is past the limit of {MAX_TABLE_BYTES >> 20} MiB")
        return self.peek(0, self.size)

    def unpack(self, layout: struct.Struct, offset: int = 0) -> tuple[Any, ...]:
        if offset + layout.size > self.size:
            raise ValueError(f"{self.name} is cut short")
        return layout.unpack(self.peek(offset, layout.size))

    def skip_padding(self, offset: int) -> int:
        """Returns the next offset whose byte is not zero, or the region's size."""
        step = 64
        while block := self.peek(offset, step):
            if rest := block.lstrip(b"\0"):
                return offset + len(block) - len(rest)
            offset, step = offset + len(block), min(step * 8, _SCAN_BYTES)
        return self.size

    def contains(self, text: bytes) -> bool:
        starts = range(0, self.size, _SCAN_BYTES)
        return any(text in self.peek(start, _SCAN_BYTES + len(text)) for start in starts)
