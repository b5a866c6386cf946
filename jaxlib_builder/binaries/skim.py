"""A quick estimate of what a large library needs, from its first megabyte.

Linkers put the names of needed libraries and symbol versions near the start, but the dynamic
section, which says which names those are, lies past all the code. The estimate counts every name.
"""

import re

from jaxlib_builder.binaries.elf import Elf, machine_of
from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.region import Seekable

_START_BYTES = 1 << 20
_NAME = re.compile(rb"\0(?:([\w+.-]{1,99}\.so[.\d]{0,20})|([A-Z]{3,9}_[A-Z\d][\w.]{0,30}))(?=\0)")


def skim_elf(file: Seekable) -> Elf | None:
    """None if the names are not there, as after patchelf."""
    elf = ElfTables(file)
    names = _NAME.findall(elf.file.peek(0, _START_BYTES))
    needed = tuple(dict.fromkeys(library.decode() for library, _ in names if library))
    versions = frozenset(version.decode() for _, version in names if version)
    if "libc.so.6" not in needed or not any(name.startswith("GLIBC_") for name in versions):
        return None
    return Elf(machine_of(elf), needed, {"libc.so.6": versions})
