"""Works out which constants a few machine instructions write to memory, for ffi.py.

Only the moves that compilers use to fill a small struct are followed. Any other instruction ends
the reading or forgets what it may have changed, so a value is either right or unknown.
"""

import collections
import re
import struct
from collections.abc import Callable, Iterator

# Returns the bytes at an address of the library's read-only data, or none.
ConstantAt = Callable[[int, int], bytes]
# A register holds a known number, or else an object that stands for its unknown value.
_Value = object

_BYTES_BEFORE, _BYTES_AFTER = 48, 80


class Stores:
    """The registers and the memory, as far as they are known."""

    def __init__(self, constant_at: ConstantAt) -> None:
        self.registers: dict[int, _Value] = collections.defaultdict(object)
        self._memory: dict[_Value, dict[int, int | None]] = collections.defaultdict(dict)
        self._constant_at = constant_at

    def load(self, base: _Value, offset: int, size: int) -> _Value:
        if isinstance(base, int):
            content = self._constant_at(base + offset, size)
        else:
            content = self._known(base, offset, size)
        return int.from_bytes(content, "little") if content else object()

    def store(self, base: _Value, offset: int, size: int, value: _Value) -> None:
        for index in range(size):
            byte = value >> 8 * index & 0xFF if isinstance(value, int) else None
            self._memory[base][offset + index] = byte

    def written_at(self, offset: int, size: int) -> Iterator[bytes]:
        """Yields what is at this offset from each pointer, where all of it is known."""
        return filter(None, (self._known(base, offset, size) for base in self._memory))

    def _known(self, base: _Value, offset: int, size: int) -> bytes:
        found = map(self._memory.get(base, {}).get, range(offset, offset + size))
        known = bytes(byte for byte in found if byte is not None)
        return known if len(known) == size else b""


def _cut(value: _Value, size: int) -> _Value:
    if isinstance(value, int):
        return value % (1 << 8 * size)
    return value if size == 8 else object()


def _signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _x86_readings(code: bytes, at: int, address: int, constant_at: ConstantAt) -> Iterator[Stores]:
    """Tries each start before `at`, since instructions of varying length cannot be read back."""
    for start in range(max(at - _BYTES_BEFORE, 0), at + 1):
        stores, position, is_in_step = Stores(constant_at), start, False
        while position < min(at + _BYTES_AFTER, len(code) - 16):
            is_in_step |= position == at
            if position > at and not is_in_step:
                break
            if not (position := _x86_step(stores, code, position, address)):
                break
        if is_in_step:
            yield stores
            return


def _x86_step(stores: Stores, code: bytes, at: int, address: int) -> int:
    """Follows one instruction, and returns where the next starts, or 0 if it is unknown."""
    registers = stores.registers
    rex = code[at] if code[at] >> 4 == 4 else 0
    at += bool(rex)
    opcode, size = code[at], 8 if rex & 8 else 4
    if opcode >> 3 == 0xB8 >> 3:  # mov $number, register
        end = at + 1 + size
        registers[opcode & 7 | (rex & 1) << 3] = int.from_bytes(code[at + 1 : end], "little")
        return end
    mode, middle, low = code[at + 1] >> 6, code[at + 1] >> 3 & 7, code[at + 1] & 7
    register, other = middle | (rex & 4) << 1, low | (rex & 1) << 3
    base, offset, end = _x86_operand(stores, code, at + 1, rex, address)
    if opcode == 0x8B:  # mov operand, register
        loaded = _cut(registers[other], size) if mode == 3 else stores.load(base, offset, size)
        registers[register] = loaded
    elif opcode == 0x89 or (opcode, middle) == (0xC7, 0):  # mov register or $number, operand
        value = registers[register]
        if opcode == 0xC7:
            value, end = int.from_bytes(code[end : end + 4], "little", signed=True), end + 4
        if mode == 3:
            registers[other] = _cut(value, size)
        else:
            stores.store(base, offset, size, value)
    elif opcode in (0x31, 0x33) and mode == 3 and register == other:  # xor with itself
        registers[register] = 0
    elif (opcode, middle, mode) == (0xC1, 4, 3):  # shl $count, register
        old, count, end = registers[other], code[end] % (8 * size), end + 1
        registers[other] = _cut(old << count, size) if isinstance(old, int) else object()
    elif opcode == 0x8D:  # lea
        registers[register] = object()
    elif opcode not in (0x39, 0x3B, 0x85):  # cmp and test change nothing.
        return 0
    return end


def _x86_operand(
    stores: Stores, code: bytes, at: int, rex: int, address: int
) -> tuple[_Value, int, int]:
    """Returns the base and the offset of a memory operand, and where the operand ends."""
    mode, low, end = code[at] >> 6, code[at] & 7, at + 1
    if mode == 3:
        return object(), 0, end
    is_indexed = has_index_byte = low == 4
    if has_index_byte:
        is_indexed, low, end = bool(code[end] >> 3 & 7 != 4 or rex & 2), code[end] & 7, end + 1
    has_no_base = (mode, low) == (0, 5)
    length = 4 if has_no_base else (0, 1, 4)[mode]
    offset, end = int.from_bytes(code[end : end + length], "little", signed=True), end + length
    if has_no_base:
        return object() if has_index_byte else address + end, offset, end
    return object() if is_indexed else stores.registers[low | (rex & 1) << 3], offset, end


_ZERO_OR_STACK, _VECTORS = 31, 32  # Vector registers are numbered after the general ones.


def _arm_readings(code: bytes, at: int, address: int, constant_at: ConstantAt) -> Iterator[Stores]:
    if (address + (at := at - 1)) % 4:  # The pattern starts at an instruction's second byte.
        return
    stores = Stores(constant_at)
    for position in range(max(at - _BYTES_BEFORE, 0), min(at + _BYTES_BEFORE, len(code) - 3), 4):
        if not _arm_step(stores, struct.unpack_from("<I", code, position)[0], address + position):
            if position > at:
                break
            stores = Stores(constant_at)
    yield stores


def _arm_step(stores: Stores, word: int, address: int) -> bool:
    """Follows one instruction, and says whether what is known still holds after it."""
    target, source = word & 31, stores.registers[word >> 5 & 31]
    value: _Value = object()
    if word & 0x0A000000 == 0x08000000:
        return _arm_transfer(stores, word)
    if word & 0x1C000000 == 0x14000000:  # Of the branches, only conditional ones fall through.
        return word >> 24 == 0x54 or word >> 26 & 31 == 0b01101
    if word & 0x0E000000 == 0x0E000000:  # Vector arithmetic may write either kind of register.
        stores.registers[_VECTORS + target] = object()
    elif word & 0x7F800000 == 0x52800000:  # movz
        value = (word >> 5 & 0xFFFF) << 16 * (word >> 21 & 3)
    elif word & 0x9F000000 == 0x90000000:  # adrp
        pages = _signed((word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3, 21)
        value = (address >> 12) + pages << 12
    elif word >> 22 == 0x244 and isinstance(source, int):  # add a number
        value = source + (word >> 10 & 0xFFF)
    if target != _ZERO_OR_STACK:
        stores.registers[target] = value
    return True


def _arm_transfer(stores: Stores, word: int) -> bool:
    """Follows a load or a store, if it has a plain offset."""
    is_vector, is_load, width = word >> 26 & 1, word >> 22 & 1, word >> 30
    targets = [word & 31]
    if word & 0x3B800000 == 0x29000000 and (is_vector or width != 1):  # ldp or stp
        size = 4 << (width if is_vector else width >> 1)
        offset = _signed(word >> 15 & 0x7F, 7) * size
        targets.append(word >> 10 & 31)
    elif word >> 23 & 1 and not is_vector:
        return False
    else:
        size = 16 if word >> 23 & 1 else 1 << width
        if word & 0x3B000000 == 0x39000000:  # ldr or str
            offset = (word >> 10 & 0xFFF) * size
        elif word & 0x3B200C00 == 0x38000000:  # ldur or stur
            offset = _signed(word >> 12 & 0x1FF, 9)
        else:
            return False
    base = stores.registers[word >> 5 & 31]
    for index, target in enumerate(targets):
        register, place = target + _VECTORS * is_vector, offset + index * size
        if not is_load:
            value = 0 if register == _ZERO_OR_STACK else stores.registers[register]
            stores.store(base, place, size, value)
        elif register != _ZERO_OR_STACK:
            stores.registers[register] = stores.load(base, place, size)
    return True


# For each machine, a pattern that finds code worth reading, and the function that reads it.
MACHINES = {
    # movq $24 to 8(pointer), or, without optimisation, to a local that a movq $0 follows.
    "x86_64": (
        re.compile(
            rb"[HI]\xc7(?:(?:[\x40-\x43\x45-\x47]|(?<=I.)\x44\x24)\x08\x18\0\0\0"
            rb"|(?:\x45.|\x85....)\x18\0\0\0H\xc7(?:\x45.|\x85....)\0\0\0\0\xc7)",
            re.DOTALL,
        ),
        _x86_readings,
    ),
    # stp of two words, or stur of a vector, to [pointer, #8].
    "aarch64": (re.compile(rb"[\x80-\xff]\0\xa9|[\x80-\x83]\x80\x3c"), _arm_readings),
}
