"""Runs programs and Pythons for another CPU under qemu-user, without root or binfmt_misc."""

import shlex
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import platform_tags

from jaxlib_builder.binaries.manylinux import LinuxPlatform
from jaxlib_builder.errors import Problem
from jaxlib_builder.settings.host import Host
from jaxlib_builder.targets.platform import LINUX_AARCH64, LINUX_X86_64
from jaxlib_builder.verify import cross_pip

EMULATED = LINUX_AARCH64
# The version of glibc in the locked sysroot, which emulated programs run on.
GLIBC = "2.28"
# The program in an emulated environment's bin folder that pip runs on.
PIP_PYTHON = "python-for-pip"
INSTALL_QEMU = f"Install qemu-user or qemu-user-static, or use an {EMULATED.machine} machine."


@dataclass(frozen=True)
class Emulator:
    """qemu, with the folders that hold the other CPU's glibc and its other system libraries."""

    qemu: Path
    sysroot: Path
    libraries: Path

    @property
    def command(self) -> list[str]:
        """Returns the words that go before a program and its arguments."""
        variable = f"LD_LIBRARY_PATH={self.libraries}"
        return ["/usr/bin/env", variable, str(self.qemu), "-L", str(self.sysroot)]


@dataclass(frozen=True)
class EmulatedPython:
    """A Python for another CPU. `native` is the same version for this CPU, and runs pip."""

    emulator: Emulator
    program: Path
    native: Path

    def write_environment(self, folder: Path) -> None:
        """Makes a virtual environment in `folder`, or points the one there at these programs."""
        python = folder / "bin" / "python"
        python.parent.mkdir(parents=True, exist_ok=True)
        (folder / "lib").mkdir(exist_ok=True)
        if not (folder / "lib64").is_symlink():
            (folder / "lib64").symlink_to("lib")  # Where Fedora's Python installs binary wheels.
        settings = f"home = {self.program.parent}\ninclude-system-site-packages = false\n"
        (folder / "pyvenv.cfg").write_text(settings)
        # With -0, Python takes the script for sys.executable, so its subprocesses are emulated too.
        emulated = [*self.emulator.command, "-0", str(python), str(self.program)]
        for name in ("python", "python3"):
            _write_script(python.with_name(name), emulated)
        native = [str(self.native), "-I", "-S", cross_pip.__file__]
        _write_script(python.with_name(PIP_PYTHON), [*native, str(python), EMULATED.machine, GLIBC])


def is_native(platforms: Collection[str]) -> bool:
    """Says whether a wheel with these platform tags installs on this machine."""
    return not {"any", *platform_tags()}.isdisjoint(platforms)


def obstacle_to_running(platforms: Collection[str], host: Host) -> Problem | None:
    """Returns why a wheel with these platform tags can run neither here nor under qemu, if so."""
    if is_native(platforms):
        return None
    newest = tuple(map(int, GLIBC.split(".")))
    tags = filter(None, map(LinuxPlatform.parse, platforms))
    fits = any(
        tag.machine == EMULATED.machine and tag.libc != "musl" and tag.version <= newest
        for tag in tags
    )
    if not fits or f"{host.system} {host.machine}" != str(LINUX_X86_64):
        return Problem("the code is not for this machine", f"Run it on {' or '.join(platforms)}.")
    if not find_qemu(host):
        return Problem(
            f"the code is for {EMULATED.machine}, and qemu-{EMULATED.machine} is not on PATH",
            INSTALL_QEMU,
        )
    return None


def find_qemu(host: Host) -> Path | None:
    names = (f"qemu-{EMULATED.machine}", f"qemu-{EMULATED.machine}-static")
    found = (shutil.which(name, path=host.environment.get("PATH", "")) for name in names)
    return next((Path(path).absolute() for path in found if path), None)


def _write_script(path: Path, command: Sequence[str]) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)
