"""Writes the list of the symbols that a platform and each Python define, from real libraries.

Each argument is SUPPLIER=FILE. A supplier is `glibc` (once for each of its libraries), `musl`, a
soname such as `libz.so.1`, or an ABI tag such as `cp313t` with that Python's program. All are for
x86-64. Suppliers that are not named keep their symbols, so adding a Python takes one argument.
"""

import collections
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.binaries.elf import dynamic_symbols, numbers_in, versions_of
from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.system_symbols import LIST

HEADING = "# Written by ci/update_system_symbols.py. Each line is SUPPLIERS: SYMBOLS.\n"
# Newer than the musl that was read.
LATER_IN_MUSL = ("posix_getdents", "preadv2", "pwritev2", "renameat2", "statx")


def definitions(supplier: str, path: Path) -> Iterator[tuple[str, str]]:
    """Yields each symbol with its supplier, which for glibc includes the symbol's version."""
    with path.open("rb") as file:
        versions = versions_of(ElfTables(file))
        for symbol in dynamic_symbols(file):
            version = versions[symbol.version].name if symbol.is_versioned else ""
            if not symbol.is_defined or symbol.name == version:
                continue
            if supplier == "glibc":
                if re.fullmatch(r"GLIBC_[\d.]+", version):
                    yield symbol.name, version.replace("GLIBC_", "glibc-")
            elif not supplier.startswith("cp") or symbol.name.startswith(("Py", "_Py")):
                yield symbol.name, supplier
    if supplier == "musl":
        yield from ((name, supplier) for name in LATER_IN_MUSL)


def main(arguments: list[str]) -> None:
    files = [argument.split("=", 1) for argument in arguments]
    named = {supplier for supplier, _ in files}
    table = collections.defaultdict(set)
    for line in LIST.read_text().splitlines()[1:]:
        suppliers, _, names = line.partition(": ")
        for name in names.split():
            table[name] = {each for each in suppliers.split() if each.split("-")[0] not in named}
    for supplier, path in files:
        for name, each in definitions(supplier, Path(path)):
            table[name].add(each)
    lines = collections.defaultdict(list)
    for name, found in sorted(table.items()):
        later_glibcs = sorted((s for s in found if s.startswith("glibc")), key=numbers_in)[1:]
        if kept := sorted(found.difference(later_glibcs), key=lambda s: (s[0], numbers_in(s), s)):
            lines[" ".join(kept)].append(name)
    LIST.write_text(HEADING + "".join(f"{k}: {' '.join(v)}\n" for k, v in sorted(lines.items())))


if __name__ == "__main__":
    main(sys.argv[1:])
