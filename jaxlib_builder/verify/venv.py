"""A virtual environment with no pip of its own: this tool's pip fills it from outside."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import CommandOutput, Emit
from jaxlib_builder.system import process
from jaxlib_builder.system.network import certificates
from jaxlib_builder.system.network.pip_variables import pip_variables, suits_a_new_environment
from jaxlib_builder.system.secrets import without_secrets
from jaxlib_builder.verify.emulator import PIP_PYTHON, EmulatedPython

# These are blanked, so that no module comes from outside the environment.
_NOT_INHERITED = {"PYTHONHOME": "", "PYTHONPATH": ""}
_LINES_TO_SHOW = 20


class VenvError(BuilderError):
    """A failure of venv or pip. `cause` is a short form of its error output."""

    def __init__(self, folder: Path, lines: Sequence[str]) -> None:
        advice = (
            "Check the requirements that are named above, the network and pip's index settings."
        )
        errors = [line for line in lines if line.startswith("ERROR")] or lines[-3:]
        if certificates.is_refusal(said := "\n".join(lines)):
            refusal = certificates.advice_on_refusal(said, os.environ)
            advice = f"The index's certificate is not trusted. {refusal}"
            errors = [advice]
        super().__init__(
            f"Cannot set up the environment in {folder}.",
            advice,
            details="\n".join(map(without_secrets, lines[-_LINES_TO_SHOW:])),
        )
        self.cause = without_secrets(" ".join(errors[:3]))


@dataclass(frozen=True)
class Venv:
    folder: Path
    emit: Emit

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    def create(self, python: Path | EmulatedPython) -> None:
        if isinstance(python, EmulatedPython):
            python.write_environment(self.folder)
            return
        self._run_or_raise([str(python), "-I", "-m", "venv", "--without-pip", str(self.folder)], {})

    def install(self, *arguments: str) -> list[str]:
        return self.pip("install", "--no-compile", *arguments)

    def pip(self, *arguments: str) -> list[str]:
        """Runs pip on this environment, and returns the lines that it prints."""
        for_pip = self.python.with_name(PIP_PYTHON)
        python = for_pip if for_pip.exists() else self.python
        pip = (sys.executable, "-I", "-m", "pip", f"--python={python}")
        command = [*pip, "--no-input", "--disable-pip-version-check", *arguments]
        with pip_variables(arguments[0], suits_a_new_environment) as variables:
            return self._run_or_raise(command, variables)

    def run(
        self,
        arguments: Sequence[str],
        cwd: Path,
        variables: process.Variables,
        *,
        is_shown: bool = False,
    ) -> tuple[int, list[str]]:
        """Runs its Python. Returns the exit status and the lines that it prints."""
        return self._run([str(self.python), *arguments], cwd, variables, is_shown)

    def _run_or_raise(self, command: Sequence[str], variables: process.Variables) -> list[str]:
        status, lines = self._run(command, None, variables, is_shown=False)
        if status:
            raise VenvError(self.folder, lines)
        return lines

    def _run(
        self, command: Sequence[str], cwd: Path | None, variables: process.Variables, is_shown: bool
    ) -> tuple[int, list[str]]:
        lines: list[str] = []

        def on_line(line: str) -> None:
            lines.append(line)
            self.emit(CommandOutput(line, is_diagnostic=is_shown))

        return process.run(command, on_line, self.emit, cwd, {**_NOT_INHERITED, **variables}), lines
