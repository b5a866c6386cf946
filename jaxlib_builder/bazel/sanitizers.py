"""Which Bazel options ask for a sanitizer, and what a program that has one needs when it runs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.startup import rc_files_read

ASAN = "asan"

_ANY_SANITIZER = re.compile(r"^--(config|features)=(a|hwa|l|m|t|ub)san$|-fsanitize=")
_RUNTIME_OPTIONS = {
    "ASAN_OPTIONS": (
        # Python and JAX keep memory to their end.
        "detect_leaks=0",
        # Each module has a C++ runtime of its own, with its own `new` and its own globals.
        "alloc_dealloc_mismatch=0",
        "detect_odr_violation=0",
    ),
    "UBSAN_OPTIONS": ("print_stacktrace=1",),
}


def options_in_effect(
    workspace: Path, launcher: Sequence[str], options: Sequence[str], environment: Mapping[str, str]
) -> list[str]:
    """Returns a `--config` for each config in use, then the rc files' options and `options`."""
    files = RcFiles(workspace, *rc_files_read(launcher, environment))
    configs = (f"--config={name}" for name in sorted(files.configs_in_effect(options)))
    return [*configs, *files.in_effect(options)]


def asks_for_asan(options: Sequence[str]) -> bool:
    return f"--config={ASAN}" in options or f"--features={ASAN}" in options


def sanitizer_options(options: Sequence[str]) -> list[str]:
    return list(filter(_ANY_SANITIZER.search, options))


def runtime_variables(clang: Path) -> dict[str, str]:
    """Returns the variables to run sanitized code with, given the locked clang's folder."""
    options = {name: ":".join(each) for name, each in _RUNTIME_OPTIONS.items()}
    return {**options, "ASAN_SYMBOLIZER_PATH": str(clang / "bin" / "llvm-symbolizer")}
