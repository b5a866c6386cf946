"""How Bazel starts: its version, its program, the rc files that it reads and its output folder.

conda-forge's Bazel runs only from the install base that it ships with, and needs to be given a JDK.
The install base stays out of the rc file, where it would break any other Bazel.
"""

import getpass
import hashlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.system import process
from jaxlib_builder.system.files import obstacle_to_writing
from jaxlib_builder.system.versions import version_numbers

# Not bin/bazel, a script that splits its arguments at spaces.
_REAL_PROGRAM = "bin/bazel-real"
_YEAR = 365 * 24 * 3600

POLICY_OPTION = "--invocation_policy"
_OUTPUT_OPTIONS = ("output_base", "output_user_root")

# A new server spends a third of its CPU time on optimising Java code that a short build has
# finished with by then. These thresholds make its JIT wait for code that runs far more often.
_JIT_THRESHOLDS = {
    "Invocation": 100_000,
    "MinInvocation": 20_000,
    "Compile": 200_000,
    "BackEdge": 400_000,
}
# Until then the code runs with counters for the optimiser, which cost more than they bring.
_JIT_COUNTERS = ("Branches", "Calls", "Checkcasts", "InlinedCalls", "VirtualCalls")
QUICK_START = tuple(
    f"--host_jvm_args=-XX:{option}"
    for option in (
        *(f"Tier4{name}Threshold={count}" for name, count in _JIT_THRESHOLDS.items()),
        "+UnlockDiagnosticVMOptions",
        *(f"-C1Profile{name}" for name in _JIT_COUNTERS),
    )
)

CLASS_ARCHIVE = "server-classes.jsa"
_CLASS_ARCHIVE_MAGIC = bytes.fromhex("a8ab0bf0")


def read_bazel_pin(workspace: Path) -> str | None:
    """Returns the version that the workspace's .bazelversion names, if any."""
    pin = workspace / ".bazelversion"
    text = pin.read_text(encoding="utf-8-sig", errors="replace") if pin.is_file() else ""
    found = re.search(r"^\s*([^#\s]\S*)", text, re.MULTILINE)
    return found[1] if found else None


def is_pinned_before(workspace: Path, major: int, minor: int) -> bool:
    """Says whether the workspace pins an older Bazel. A pin such as 7.x counts as the last 7."""
    pinned = version_numbers(read_bazel_pin(workspace))[:2]
    return bool(pinned) and pinned < (major, minor)[: len(pinned)]


def provisioned_launcher(toolchain: Path) -> tuple[str, ...]:
    """Returns the start of a command line for the locked Bazel in `toolchain`."""
    return (str(toolchain / _REAL_PROGRAM), f"--install_base={toolchain / 'install_base'}")


def variables_to_start(
    toolchain: Path | None, emit: Emit, planned: process.Variables | None = None
) -> process.Variables:
    """Returns the `planned` variables, changed if LD_LIBRARY_PATH stops the locked Bazel starting.

    The cause is an older libstdc++, such as a conda environment's. The variable is changed only
    when Bazel fails with it, since a JAX checkout's actions get it too.
    """
    planned = planned or {}
    theirs = planned.get("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH"))
    if not (toolchain and theirs):
        return planned
    if process.ask([str(toolchain / _REAL_PROGRAM), "--version"], variables=planned):
        return planned
    emit(Notice("Bazel cannot start with this LD_LIBRARY_PATH, so its own libraries go first."))
    return {**planned, "LD_LIBRARY_PATH": f"{toolchain / 'lib'}:{theirs}"}


def client_variables_option(variables: Mapping[str, str]) -> str:
    """Returns the startup option by which Bazel takes these values in place of its client's."""
    values = (f"flag_value: '{_policy_text(f'{k}={v}')}'" for k, v in variables.items())
    operation = f"set_value {{ {' '.join(values)} behavior: APPEND }}"
    return f"{POLICY_OPTION}=flag_policies {{ flag_name: 'client_env' {operation} }}"


def _policy_text(text: str) -> str:
    # Bazel reads each byte of a variable as one character, and a policy as UTF-8.
    encoded = os.fsencode(text).decode("latin-1").encode()
    return re.sub(rb"[^\w/:=.+-]", lambda byte: b"\\%03o" % ord(byte[0]), encoded).decode()


def users_launcher(program: Path) -> tuple[str, ...]:
    """Returns the start of a command line for the user's Bazel, which may be conda-forge's."""
    prefix = program.resolve().parent.parent
    install_bases = list(prefix.glob("share/bazel/install/*/"))
    if len(install_bases) == 1 and (prefix / "lib" / "jvm").is_dir():
        if program.resolve() == prefix / "bin" / "bazel" and (prefix / _REAL_PROGRAM).is_file():
            program = prefix / _REAL_PROGRAM
        return (str(program), f"--install_base={install_bases[0]}", jdk_option(prefix))
    return (str(program),)


def postdate_install_base(toolchain: Path) -> None:
    """Dates Bazel's own files over nine years ahead, or else Bazel calls them corrupt.

    Some packages leave that to their installer, a plain copy undoes it, and so does time.
    """
    install_base, now = toolchain / "install_base", time.time()
    server = install_base / "A-server.jar"
    if server.is_file() and server.stat().st_mtime < now + 9.5 * _YEAR:
        # The server goes last, so that an interrupted run is repeated.
        for path in (*(each for each in install_base.rglob("*") if each != server), server):
            with suppress(OSError):  # In a store that is not ours, Bazel will say what is wrong.
                os.utime(path, (now, now + 11 * _YEAR))


def class_archive_options(toolchain: Path) -> tuple[str, ...]:
    """Returns the options by which servers of a locked Bazel share the classes that they load.

    A JVM that finds the archive missing, stale or damaged runs without it, and writes it on exit.
    """
    if obstacle_to_writing(toolchain):  # A failed write would be the exit status under --batch.
        return ()
    options = (
        "-XX:+IgnoreUnrecognizedVMOptions",  # The user may name an older JDK.
        "-XX:+AutoCreateSharedArchive",
        f"-XX:SharedArchiveFile={toolchain / CLASS_ARCHIVE}",
        "-XX:+VerifySharedSpaces",
        "-Xlog:all=off",  # Or it lists each class that it leaves out.
    )
    return tuple(f"--host_jvm_args={option}" for option in options)


def discard_unfinished_class_archive(toolchain: Path) -> None:
    """Deletes an archive whose writer was killed before its header, which no JVM would replace."""
    with suppress(OSError), (toolchain / CLASS_ARCHIVE).open("rb") as file:
        if file.read(len(_CLASS_ARCHIVE_MAGIC)) != _CLASS_ARCHIVE_MAGIC:
            (toolchain / CLASS_ARCHIVE).unlink()


def jdk_option(prefix: Path) -> str:
    return f"--server_javabase={prefix / 'lib' / 'jvm'}"


def named_rc_files(startup: Sequence[str]) -> list[str]:
    return [word.removeprefix("--bazelrc=") for word in startup if word.startswith("--bazelrc=")]


def rc_files_read(startup: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """Returns the rc files that Bazel reads, in order. Relative names start at the workspace."""
    home = environment.get("HOME")
    usual = {
        "--nosystem_rc": "/etc/bazel.bazelrc",
        "--noworkspace_rc": ".bazelrc",
        "--nohome_rc": home and f"{home}/.bazelrc",
    }
    kept = [name for refusal, name in usual.items() if name and refusal not in startup]
    return [*kept, *named_rc_files(startup)]


def option_placing_outputs(startup: Sequence[str]) -> str | None:
    """Returns the name of the startup option that moves Bazel's outputs, if one is given."""
    return next(
        (name for name in _OUTPUT_OPTIONS if any(o.startswith(f"--{name}") for o in startup)), None
    )


def output_root(startup: Sequence[str], workspace: Path, environment: Mapping[str, str]) -> Path:
    """Returns the folder for Bazel's outputs that the options name, or else Bazel's default."""
    if given := last_value(startup, "output_base") or last_value(startup, "output_user_root"):
        return workspace / os.path.expanduser(given)  # noqa: PTH111
    chosen = None if is_pinned_before(workspace, 7, 2) else environment.get("XDG_CACHE_HOME")
    caches = chosen or Path(environment.get("HOME", "/tmp"), ".cache")
    return Path(caches, "bazel", f"_bazel_{environment.get('USER') or _user_name()}")


def output_base(startup: Sequence[str], workspace: Path, environment: Mapping[str, str]) -> Path:
    """Works out the workspace's output base, since asking Bazel would start its server."""
    root = output_root(startup, workspace, environment)
    if last_value(startup, "output_base"):
        return root
    return root / hashlib.md5(os.fsencode(workspace), usedforsecurity=False).hexdigest()


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have none.
        return str(os.getuid())
