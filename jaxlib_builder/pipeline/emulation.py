"""Gets from the store what aarch64 programs and Pythons need to run under qemu-user."""

from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit
from jaxlib_builder.store.choose import find_python
from jaxlib_builder.store.locks import Lock, find_lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.targets.python import Python
from jaxlib_builder.verify.emulator import (
    EMULATED,
    GLIBC,
    INSTALL_QEMU,
    EmulatedPython,
    Emulator,
    find_qemu,
)


def emulation_locks(version: str) -> list[Lock]:
    """Returns the locks of a version of the emulated Python, and of the libraries under it."""
    python, advice = Python(version), "Choose one with --python_version."
    name = "python-ft" if python.is_free_threaded else "python"
    return [find_lock(name, python.number, advice, EMULATED), *_system_locks()]


def find_emulator(store: Store, emit: Emit) -> Emulator:
    if not (qemu := find_qemu(store.host)):
        raise RefusedError(f"qemu-{EMULATED.machine} is not on PATH.", INSTALL_QEMU)
    sysroot, libraries = (store.ensure(lock, emit) for lock in _system_locks())
    return Emulator(qemu, sysroot / "sysroot", libraries / "lib")


def find_python_for(
    version: str | None, emulated: bool, store: Store, emit: Emit
) -> Path | EmulatedPython:
    """Returns a native or an emulated Python, by default of the version that is running."""
    native = find_python(version, store.host, emit)
    if not emulated:
        return native
    python = Python(version or store.host.python_version)
    folder = store.ensure(emulation_locks(python)[0], emit)
    program = folder / "bin" / f"python{python.number}"
    return EmulatedPython(find_emulator(store, emit), program, native)


def _system_locks() -> list[Lock]:
    return [
        find_lock("sysroot", GLIBC, platform=EMULATED),
        find_lock("system-libraries", platform=EMULATED),
    ]
