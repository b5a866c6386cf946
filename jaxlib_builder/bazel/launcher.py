"""The start of every Bazel command line.

conda-forge's Bazel runs only from the install base that it ships with, and needs to be given a JDK.
The install base stays out of the rc file, where it would break any other Bazel.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.system import process

# Not bin/bazel, a script that splits its arguments at spaces.
_REAL_PROGRAM = "bin/bazel-real"
_YEAR = 365 * 24 * 3600


def provisioned_launcher(toolchain: Path) -> tuple[str, ...]:
    return (str(toolchain / _REAL_PROGRAM), f"--install_base={toolchain / 'install_base'}")


def variables_to_start(toolchain: Path | None, emit: Emit) -> dict[str, str]:
    """Keeps an older libstdc++, such as a conda environment's, from an installed Bazel.

    Only if it fails to start otherwise, since a JAX checkout's actions get the variable too.
    """
    theirs = os.environ.get("LD_LIBRARY_PATH")
    if not (toolchain and theirs) or process.ask([str(toolchain / _REAL_PROGRAM), "--version"]):
        return {}
    emit(Notice("Bazel cannot start with this LD_LIBRARY_PATH, so its own libraries go first."))
    return {"LD_LIBRARY_PATH": f"{toolchain / 'lib'}:{theirs}"}


def users_launcher(program: Path) -> tuple[str, ...]:
    prefix = program.resolve().parent.parent
    install_bases = list(prefix.glob("share/bazel/install/*/"))
    if len(install_bases) == 1 and (prefix / "lib" / "jvm").is_dir():
        if program.resolve() == prefix / "bin" / "bazel" and (prefix / _REAL_PROGRAM).is_file():
            program = prefix / _REAL_PROGRAM
        return (str(program), f"--install_base={install_bases[0]}", jdk_option(prefix))
    return (str(program),)


def postdate_install_base(toolchain: Path) -> None:
    """Bazel calls its own files corrupt unless they are dated nine years ahead.

    Some packages leave that to their installer, a plain copy undoes it, and so does time.
    """
    install_base, now = toolchain / "install_base", time.time()
    server = install_base / "A-server.jar"
    if server.is_file() and server.stat().st_mtime < now + 9.5 * _YEAR:
        # The server goes last, so that an interrupted run is repeated.
        for path in (*(each for each in install_base.rglob("*") if each != server), server):
            with suppress(OSError):  # In a store that is not ours, Bazel will say what is wrong.
                os.utime(path, (now, now + 11 * _YEAR))


def jdk_option(prefix: Path) -> str:
    return f"--server_javabase={prefix / 'lib' / 'jvm'}"
