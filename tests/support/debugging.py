"""Running gdb, and reading the code and the debug information of a library."""

import io
import sys
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from support import members_of
from support.clone import toolchain
from support.processes import run


def backtrace(code, folder, symbols):
    """What gdb shows once Python, run in `folder`, has crashed in our runtime's library."""
    commands = (
        f"set debug-file-directory {symbols}",
        "set auto-solib-add off",  # Reading jaxlib's symbols would take most of the time.
        "run",
        "sharedlibrary _libkernels",
        "backtrace 3",
    )
    gdb = (toolchain("gdb") / "bin" / "gdb", "-nx", "-batch", *(f"-ex={c}" for c in commands))
    return run(*gdb, "--args", sys.executable, "-c", code, cwd=folder).stdout


def library_in(wheel):
    (library,) = [content for name, content in members_of(wheel).items() if name.endswith(".so")]
    return library


def _sections(binary, prefixes):
    sections = ELFFile(io.BytesIO(binary)).iter_sections()
    return {each.name: each.data() for each in sections if each.name.startswith(prefixes)}


def machine_code(binary):
    return _sections(binary, ".text")


def debug_sections(binary):
    """The symbol table and the debug information, uncompressed."""
    return _sections(binary, (".debug", ".nv_debug", ".strtab"))


def device_code(library, scratch):
    """The ELF file of each piece of NVIDIA machine code in a library."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "library.so").write_bytes(library)
    cuobjdump = toolchain("devtools") / "bin" / "cuobjdump"
    run(cuobjdump, "--extract-elf=all", "library.so", cwd=folder)
    return [path.read_bytes() for path in sorted(folder.glob("*.cubin"))]
