"""Runs a project's pytest in an environment that has its wheels."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.pipeline.testing.environment import Environment
from jaxlib_builder.pipeline.testing.sanitizer_runtime import SanitizerRuntime, reports_in
from jaxlib_builder.project import KernelProject

_NOTHING_COLLECTED = 5
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUMMARY = re.compile(r"=* ?(\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+s")
_TEST_MODULE = re.compile(r"/(conftest|test_\w*|\w*_test)\.py$")


@dataclass(frozen=True)
class PytestRun:
    """`counts` are those of pytest's last line, such as `{"passed": 2}`."""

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
    runtime: SanitizerRuntime | None,
    emit: Emit,
) -> PytestRun:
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
    emit(Notice(f"Running pytest on {environment}{', with sanitizers' if runtime else ''}"))
    with tempfile.TemporaryDirectory(prefix="sanitizers-") as reports:
        variables |= runtime.variables(Path(reports)) if runtime else {}
        command = ["-m", "pytest", *ignores, *arguments]
        status, lines = venv.run(command, root, variables, is_shown=True)
        return PytestRun(environment, status, counts_in(lines), reports_in(Path(reports)))


def counts_in(lines: Sequence[str]) -> dict[str, int]:
    summaries = filter(None, (_SUMMARY.match(_COLOUR.sub("", line)) for line in reversed(lines)))
    summary = next(summaries, None)
    parts = (part.partition(" ") for part in summary[1].split(", ")) if summary else ()
    return {word: int(count) for count, _, word in parts}
