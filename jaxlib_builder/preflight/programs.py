"""The machine's own Bazel and clang, where a build runs them."""

from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.bazel.startup import read_bazel_pin
from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.store import choose, probes
from jaxlib_builder.system import process
from jaxlib_builder.system.versions import version_numbers

_OLDEST_CLANG = 15
_CHOOSE_CLANG = "Name a clang with --clang_path."


def bazel_fits_the_workspace(request: Request) -> Iterator[Problem]:
    path, workspace = request.settings.bazel_path, request.plan.bazel_workspace
    if not path:
        return
    if not probes.is_program(path):
        yield choose.no_such_bazel(path)
        return
    pinned = read_bazel_pin(workspace)
    version = choose.version_run_by(path, request.host, pinned, workspace)
    if version is None:
        yield warning(
            f"--bazel_path names {path}, which does not answer --version as Bazel does.",
            "Check that it is Bazel, and that it runs on this machine.",
        )
    elif (wanted := version_numbers(pinned)) and not _starts_with(version, wanted):
        is_doomed = request.plan.kind.needs_pinned_bazel and not _starts_with(version, wanted[:1])
        yield Problem(
            f"--bazel_path names Bazel {version}, and .bazelversion names {pinned}.",
            "Leave the flag out to have a Bazel chosen, or change .bazelversion.",
            is_warning=not is_doomed,
        )


def clang_works(request: Request) -> Iterator[Problem]:
    clang = request.plan.clang
    if not clang or not clang.path or not clang.path.is_absolute():
        return
    named = "--clang_path names" if request.settings.clang_path else "The clang on PATH is"
    if not probes.is_program(clang.path):
        yield Problem(f"{named} {clang.path}, which is not a program.", _CHOOSE_CLANG)
    elif clang.major is None:
        yield Problem(
            f"{named} {clang.path}, which is not clang{_identity_of(clang.path)}.",
            f"The build needs clang, and no other compiler will do. {_CHOOSE_CLANG}",
        )
    elif request.compiles and clang.major < _OLDEST_CLANG:
        yield warning(
            f"{clang.path} is clang {clang.major}, which may be too old for these sources.",
            f"Prefer clang 18, which JAX is tested with. {_CHOOSE_CLANG}",
        )


def local_clang(request: Request) -> Path | None:
    """Returns the machine's own clang, if the build compiles with it and it runs."""
    clang = request.plan.clang
    path = clang.path if clang and clang.major and request.compiles else None
    return path if path and path.is_absolute() else None


def _starts_with(version: str, numbers: tuple[int, ...]) -> bool:
    return version_numbers(version)[: len(numbers)] == numbers


def _identity_of(program: Path) -> str:
    first_line = (process.ask([str(program), "--version"]) or "").strip().partition("\n")[0]
    return f" but {first_line[:80]!r}" if first_line else ", or does not run"


def compiles(clang: Path, source: str) -> bool:
    command = [str(clang), "-x", "c++", "-std=c++17", "-fsyntax-only", "-"]
    return process.ask(command, given=source) is not None
