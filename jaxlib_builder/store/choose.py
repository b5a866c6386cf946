"""Chooses Bazel, clang and Python: the one named, the machine's own, or one from the store."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.bazel.startup import (
    class_archive_options,
    jdk_option,
    provisioned_launcher,
    users_launcher,
)
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.events import Emit
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store import probes
from jaxlib_builder.store.locks import (
    Lock,
    find_lock,
    host_platform,
    locked_versions,
    obstacle_to_locks,
)
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets.platform import LOCKED_PLATFORM, Platform
from jaxlib_builder.targets.python import Python

# For a workspace whose .bazelversion names no version.
_DEFAULT_BAZEL = "7.7.1"


@dataclass(frozen=True)
class ChosenBazel:
    """A Bazel to run. `launcher` starts each command line, and `startup` goes in the rc file."""

    launcher: tuple[str, ...]
    startup: tuple[str, ...] = ()
    lock: Lock | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    locked_folder: Path | None = None


@dataclass(frozen=True)
class ChosenClang:
    """A clang to compile with. `major` is None if the program is missing or is not clang."""

    path: Path
    cxx: Path | None
    major: int | None
    lock: Lock | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()


def fits(version: str, pinned_version: str | None) -> bool:
    """Says whether two versions of Bazel differ by their patch release at most."""
    wanted = version_numbers(pinned_version)[:2]
    return version_numbers(version)[: len(wanted)] == wanted


def choose_bazel(
    settings: Settings,
    host: Host,
    pinned_version: str | None,
    *,
    prefer_path: bool,
    workspace: Path | None = None,
) -> ChosenBazel:
    """Chooses a Bazel. Without `prefer_path`, it searches PATH only if no lock fits."""
    if named := settings.bazel_path:
        if probes.is_program(named):
            return ChosenBazel(users_launcher(named))
        return ChosenBazel((str(named),), problems=(no_such_bazel(named),))
    platform = host_platform(host)
    lock = _nearest_lock(pinned_version, platform)
    passed_over: list[str] = []
    if prefer_path or not lock:
        for program in filter(None, (on_path(name, host) for name in ("bazel", "bazelisk"))):
            version = version_run_by(program, host, pinned_version, workspace)
            if version and fits(version, pinned_version):
                notes = _mismatch_notes(f"Bazel {version} from {program}", version, pinned_version)
                return ChosenBazel(users_launcher(program), notes=notes)
            what = f"is Bazel {version}" if version else "does not tell its version"
            passed_over.append(f"{program} {what}")
    obstacle = obstacle_to_locks(host) if prefer_path else None
    if not lock or obstacle:
        locked = ", ".join(locked_versions("bazel", platform))
        why = obstacle or f"There are locks only for {locked}."
        return ChosenBazel(("bazel",), problems=(_no_bazel(pinned_version, passed_over, why),))
    notes = _mismatch_notes(f"Bazel {lock.version}, the nearest lock", lock.version, pinned_version)
    if prefer_path:
        why = " and ".join(passed_over) or "there is no Bazel on PATH"
        asked = f" for .bazelversion's {pinned_version}" if notes else ""
        notes = (f"Using the locked Bazel {lock.version}{asked}, since {why}.",)
    folder = Store(host).path_of(lock)
    launcher = provisioned_launcher(folder)
    # Where PATH comes first, other Bazels read the same rc file and would replace the archive.
    startup = (jdk_option(folder), *(() if prefer_path else class_archive_options(folder)))
    return ChosenBazel(launcher, startup, lock, notes, locked_folder=folder)


def choose_local_clang(settings: Settings, host: Host) -> ChosenClang:
    """Chooses the clang for a build that takes its compiler from `CC`."""
    if path := settings.clang_path or _clang_on_path(host):
        major = probes.clang_major(path) if probes.is_program(path) else None
        return ChosenClang(path, _cxx_beside(path), major)
    if obstacle := obstacle_to_locks(host, ["local-clang"]):
        missing = Problem(
            f"This build needs a local clang, and there is none on PATH. {obstacle}",
            "Install clang, or name one with --clang_path.",
        )
        return ChosenClang(Path("clang"), None, None, problems=(missing,))
    lock = find_lock("local-clang", platform=host.platform or LOCKED_PLATFORM)
    programs = Store(host).path_of(lock) / "bin"
    note = f"Using the locked clang {lock.version}, since there is no clang on PATH."
    major = version_numbers(lock.version)[0]
    return ChosenClang(programs / "clang", programs / "clang++", major, lock, (note,))


def no_such_bazel(named: Path) -> Problem:
    return Problem(
        f"--bazel_path names {named}, which is not a program.",
        "Correct the path, or leave the flag out to have a Bazel chosen.",
    )


def on_path(name: str, host: Host) -> Path | None:
    found = shutil.which(name, path=host.environment.get("PATH", ""))
    return Path(found).absolute() if found else None


def version_run_by(
    program: Path, host: Host, pinned_version: str | None, workspace: Path | None
) -> str | None:
    if probes.is_bazelisk(program):
        return host.environment.get("USE_BAZEL_VERSION") or pinned_version or "latest"
    return probes.bazel_version(program, workspace)


def _nearest_lock(pinned_version: str | None, platform: Platform) -> Lock | None:
    """Returns the lock of the pinned Bazel, else of its next patch release, else of its last."""
    wanted = version_numbers(pinned_version)
    if not wanted:
        return find_lock("bazel", _DEFAULT_BAZEL, platform=platform)
    fitting = [each for each in locked_versions("bazel", platform) if fits(each, pinned_version)]
    later = [each for each in fitting if len(wanted) == 3 and version_numbers(each) >= wanted]
    return find_lock("bazel", (later or fitting[-1:])[0], platform=platform) if fitting else None


def _mismatch_notes(
    choice: str, version: str | None, pinned_version: str | None
) -> tuple[str, ...]:
    if pinned_version in (None, version):
        return ()
    return (f"Using {choice}; .bazelversion names {pinned_version}.",)


def _no_bazel(pinned_version: str | None, passed_over: list[str], why: str) -> Problem:
    found = "".join(f" {each}." for each in passed_over)
    wanted = f"No Bazel on PATH fits {pinned_version}, which .bazelversion names."
    return Problem(
        f"{wanted if pinned_version else 'There is no Bazel on PATH.'}{found} {why}",
        "Install Bazelisk or that Bazel, or name one with --bazel_path.",
    )


def _clang_on_path(host: Host) -> Path | None:
    # clang finds its headers from its real path. A link to a wrapper such as ccache must stay.
    found = on_path("clang", host)
    return found.resolve() if found and "clang" in found.resolve().name else found


def _cxx_beside(clang: Path) -> Path | None:
    name = clang.name if "clang++" in clang.name else clang.name.replace("clang", "clang++")
    candidates = (clang.parent / name, clang.parent / "clang++")
    return next(filter(probes.is_program, candidates), None)


def find_python(version: str | None, host: Host, emit: Emit) -> Path:
    """Returns the running Python if it is `version` or none is asked for, else the store's."""
    if version is None or not (lock := lock_to_run_python(version, host)):
        return Path(sys.executable)
    return Store(host).ensure(lock, emit) / "bin" / f"python{Python(version).number}"


def lock_to_run_python(version: str, host: Host) -> Lock | None:
    """Returns the lock of a Python for this machine, or None for the version that is running."""
    if version == host.python_version:
        return None
    advice = f"Run jaxlib-builder itself with Python {version}."
    python = Python(version)
    name = "python-ft" if python.is_free_threaded else "python"
    if host.platform is None or obstacle_to_locks(host, [name]):
        raise RefusedError(f"There is no locked Python {version} for this machine.", advice)
    return find_lock(name, python.number, advice, host.platform)
