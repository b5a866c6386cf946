"""Runs a project's pytest in an environment that has its wheels."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.bazel.sanitizers import runtime_variables
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.pipeline.testing.environment import Environment
from jaxlib_builder.project import KernelProject
from jaxlib_builder.targets.platform import LOCKED_PLATFORM

_NOTHING_COLLECTED = 5
# It serves both ASan and UBSan.
_SANITIZER_RUNTIME = f"resources/lib/linux/libclang_rt.asan-{LOCKED_PLATFORM.machine}.so"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUMMARY = re.compile(r"=* ?(\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+s")
_TEST_MODULE = re.compile(r"/(conftest|test_\w*|\w*_test)\.py$")


@dataclass(frozen=True)
class PytestRun:
    """The result of one pytest run. `counts` come from its last line, as in `{"passed": 2}`."""

    environment: Environment
    status: int
    counts: dict[str, int]
    sanitizer_reports: list[str]

    @property
    def found_nothing(self) -> bool:
        return self.status == _NOTHING_COLLECTED

    @property
    def ending(self) -> str:
        return f"signal {-self.status}" if self.status < 0 else f"exit status {self.status}"


def run_pytest(
    environment: Environment,
    project: KernelProject,
    arguments: Sequence[str],
    toolchains: Mapping[str, Path],
    emit: Emit,
) -> PytestRun:
    """Runs pytest. `toolchains` has the folder of each toolchain that built the wheels."""
    sanitized = "sanitizers" in toolchains
    venv, root = environment.venv, project.root
    # Through these links, pytest would find each test again.
    ignores = [f"--ignore={path}" for path in sorted(root.glob("bazel-*")) if path.is_symlink()]
    variables = {
        "PATH": os.pathsep.join([str(venv.python.parent), os.environ.get("PATH", os.defpath)]),
        "VIRTUAL_ENV": str(venv.folder),
    }
    if any(map(_TEST_MODULE.search, project.packages.files)):
        # A test inside a package is imported from the wheel, not from where pytest found it.
        variables["PY_IGNORE_IMPORTMISMATCH"] = "1"
    emit(Notice(f"Running pytest on {environment}{', with sanitizers' if sanitized else ''}"))
    with tempfile.TemporaryDirectory(prefix="sanitizers-") as reports:
        variables |= _sanitizer_variables(toolchains, Path(reports)) if sanitized else {}
        command = ["-m", "pytest", *ignores, *arguments]
        status, lines = venv.run(command, root, variables, is_shown=True)
        return PytestRun(environment, status, counts_in(lines), _reports_in(Path(reports)))


def counts_in(lines: Sequence[str]) -> dict[str, int]:
    summaries = filter(None, (_SUMMARY.match(_COLOUR.sub("", line)) for line in reversed(lines)))
    summary = next(summaries, None)
    parts = (part.partition(" ") for part in summary[1].split(", ")) if summary else ()
    return {word: int(count) for count, _, word in parts}


def _sanitizer_variables(toolchains: Mapping[str, Path], reports: Path) -> dict[str, str]:
    """Returns the variables that let an ordinary Python load modules built with --config=asan."""
    ours = runtime_variables(toolchains["clang"])
    library = toolchains["sanitizers"] / _SANITIZER_RUNTIME
    # Reports go to files, since pytest loses what it captured if Python dies. On an abort, pytest
    # shows which test was running. Its handler would hide a crash from ASan, though.
    options = f':log_path="{reports}/report":abort_on_error=1:handle_segv=2'
    prefixes = {
        "ASAN_OPTIONS": ours["ASAN_OPTIONS"] + options,
        "UBSAN_OPTIONS": ours["UBSAN_OPTIONS"] + options,
        "LD_PRELOAD": library.name,  # LD_PRELOAD cannot hold a path with a space.
        "LD_LIBRARY_PATH": str(library.parent),
    }
    for name, prefix in prefixes.items():
        ours[name] = ":".join(filter(None, (prefix, os.environ.get(name))))
    # Python's own pools would hide an overflow of a small object.
    return {**ours, "PYTHONMALLOC": "malloc"}


def _reports_in(folder: Path) -> list[str]:
    """Returns the sanitizers' errors, without the dumps of shadow memory that follow them."""
    texts = (path.read_text(errors="replace") for path in sorted(folder.iterdir()))
    errors = (text for text in texts if "ERROR: " in text or "runtime error: " in text)
    return [text.partition("Shadow bytes around")[0].strip() for text in errors]
