"""Finds the version of XLA's FFI that a library's handlers were compiled for, without running it.

No symbol or string holds the version. But when XLA asks a handler for its metadata, the handler
writes the constants {24, null, major, minor} at offset 8 of the reply. This finds that code.
"""

import itertools
import struct
from collections.abc import Iterator

from jaxlib_builder.binaries.constant_stores import MACHINES, Stores
from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.region import Region, Seekable

# Every handler that is defined with XLA's C++ headers has this in an error message.
_HANDLER_TEXT = b"XLA_FFI_Metadata_Extension\0"
_REPLY_OFFSET = 8
_REPLY = struct.Struct("<QQII")
_REPLY_START = (_REPLY.size, 0, 0)  # The size, no extension, and the major version.
_MINORS = range(1, 32)  # PJRT's version has the same layout, and higher numbers.

_MAX_SEARCHED_BYTES = 64 << 20  # Inflating XLA itself a second time would double verify's time.
_MAX_PLACES = 5000
_HANDLERS_TO_COMPARE = 4
_STEP_BYTES, _MARGIN_BYTES = 256 << 10, 128


def read_ffi_version(file: Seekable, machine: str) -> str | None:
    """Returns a version such as `0.3`, "unknown" if handlers do not show it, or None for none."""
    elf = ElfTables(file)
    code, constants = elf.section_named(".text"), elf.section_named(".rodata")
    if not (code and constants) or code.size + constants.size > _MAX_SEARCHED_BYTES:
        return None
    if not constants.contains(_HANDLER_TEXT):
        return None
    if machine not in MACHINES or not elf.is_little_endian:
        return "unknown"
    places = itertools.islice(_places(elf, code, machine), _MAX_PLACES)
    minors = set(itertools.islice(filter(None, map(_minor_in, places)), _HANDLERS_TO_COMPARE))
    return f"0.{minors.pop()}" if len(minors) == 1 else "unknown"


def _places(elf: ElfTables, code: Region, machine: str) -> Iterator[Iterator[Stores]]:
    """Yields the possible readings of each stretch of code that looks like the reply."""
    pattern, readings = MACHINES[machine]
    loaded = (each for each in elf.segments if 0 <= code.start - each.offset < each.size)
    if not (segment := next(loaded, None)):
        return
    address = segment.address + code.start - segment.offset

    def constant_at(address: int, size: int) -> bytes:
        constants = elf.section_named(".rodata")
        try:
            found = elf.at_address("a constant", address, size)
        except ValueError:
            return b""
        is_fixed = constants and 0 <= found.start - constants.start <= constants.size - size
        return found.read() if is_fixed else b""

    for step in range(0, code.size, _STEP_BYTES):
        start = max(step - _MARGIN_BYTES, 0)
        block = code.peek(start, _STEP_BYTES + 2 * _MARGIN_BYTES)
        for found in pattern.finditer(block):
            if step <= start + found.start() < step + _STEP_BYTES:
                yield readings(block, found.start(), address + start, constant_at)


def _minor_in(readings: Iterator[Stores]) -> int | None:
    for stores in readings:
        for reply in stores.written_at(_REPLY_OFFSET, _REPLY.size):
            *start, minor = _REPLY.unpack(reply)
            if tuple(start) == _REPLY_START and minor in _MINORS:
                return int(minor)
    return None
