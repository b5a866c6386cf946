"""The machine's own programs that a build runs: Bazel, clang and smaller ones."""

import re
from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.bazel.version import read_bazel_pin
from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.store import choose, probes
from jaxlib_builder.system import process
from jaxlib_builder.system.versions import version_numbers

_OLDEST_CLANG = 15
_CHOOSE_CLANG = "Name a clang with --clang_path."
_C = "#include <stddef.h>\nsize_t size;\n"
_CXX = "#include <cstddef>\n#include <new>\nstd::byte *byte = new (std::nothrow) std::byte;\n"
# With these, the build may find headers that a plain run of the compiler does not.
_MOVES_HEADERS = re.compile(r"sysroot|stdlib|gcc-toolchain|gcc-install-dir|isystem|crosstool", re.I)


def bazel_fits_the_workspace(request: Request) -> Iterator[Problem]:
    path, workspace = request.settings.bazel_path, request.plan.workspace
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
        # Another major version has other built-in rules and flags, which JAX's files depend on.
        is_doomed = request.is_jax and not _starts_with(version, wanted[:1])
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
    elif request.compiles:
        if clang.major < _OLDEST_CLANG:
            yield warning(
                f"{clang.path} is clang {clang.major}, which may be too old for these sources.",
                f"Prefer clang 18 or later. {_CHOOSE_CLANG}",
            )
        yield from _header_problems(clang.path, request)


def helper_programs_are_installed(request: Request) -> Iterator[Problem]:
    """A kernel workspace takes all of its programs from the store."""
    if not (request.is_jax and request.compiles and request.host.system == "Linux"):
        return
    if not choose.on_path("xxd", request.host):
        yield warning(
            "There is no xxd on PATH, and some of XLA's rules embed files with it.",
            "Install the package xxd (Debian, Ubuntu) or vim-common (Fedora, RHEL).",
        )
    if "CC" in request.variables and not choose.on_path("ar", request.host):
        yield warning(
            "There is no ar on PATH, which Bazel uses beside a local clang.",
            "Install the package binutils.",
        )


def _starts_with(version: str, numbers: tuple[int, ...]) -> bool:
    return version_numbers(version)[: len(numbers)] == numbers


def _identity_of(program: Path) -> str:
    first_line = (process.ask([str(program), "--version"]) or "").strip().partition("\n")[0]
    return f" but {first_line[:80]!r}" if first_line else ", or does not run"


def _header_problems(clang: Path, request: Request) -> Iterator[Problem]:
    # A kernel workspace lends the compiler a locked C++ library.
    if _compiles(clang, _CXX if request.is_jax else _C):
        return
    if request.is_jax:
        yield Problem(
            f"{clang} cannot compile three lines of C++: it finds no C++ standard headers.",
            _how_to_get_headers(clang, request.host.system),
            is_warning=any(map(_MOVES_HEADERS.search, request.settings.bazel_options)),
        )
    else:
        yield Problem(
            f"{clang} cannot compile a file that includes only its own stddef.h.",
            "Reinstall it, or leave --clang_path out to use the locked clang.",
        )


def _compiles(clang: Path, source: str) -> bool:
    command = [str(clang), "-x", "c++", "-std=c++17", "-fsyntax-only", "-"]
    return process.ask(command, given=source) is not None


def _how_to_get_headers(clang: Path, system: str) -> str:
    if system == "Darwin":
        return "Install them with `xcode-select --install`."
    if system == "Windows":
        return "Install the C++ build tools of Visual Studio."
    # clang takes the headers of the newest GCC that it finds, even if that one has none.
    libgcc = process.ask([str(clang), "-print-libgcc-file-name"]) or ""
    gcc = re.search(r"/([0-9]+)[0-9.]*/libgcc", libgcc)
    package = f"libstdc++-{gcc[1]}-dev" if gcc else "g++, which brings libstdc++-N-dev"
    return f"Install {package} (Debian, Ubuntu) or libstdc++-devel (Fedora, RHEL)."
