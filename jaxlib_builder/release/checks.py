"""What a set of wheels must pass to be released."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.settings.host import Host
from jaxlib_builder.targets.cpu import RELEASE_FEATURES


@dataclass(frozen=True)
class Checker:
    host: Host
    emit: Emit
    smokes: bool

    @classmethod
    def of(cls, host: Host, emit: Emit, *, smokes: bool, offline: bool) -> Self:
        if smokes and offline:
            text = "--offline skips the smoke test, which downloads the wheels' dependencies."
            emit(Notice(text, is_warning=True))
        return cls(host, emit, smokes and not offline)

    def check(self, wheels: Sequence[Path]) -> dict[Path, list[str]]:
        """Raises if the set fails. Returns the libraries that each wheel needs from outside."""
        from jaxlib_builder.store.pythons import find_python
        from jaxlib_builder.verify import Expectations, verify_wheels
        from jaxlib_builder.verify.smoke import smoke_test

        report = verify_wheels(dict.fromkeys(wheels, Expectations()))
        if report.ok and self.smokes:
            python = partial(find_python, host=self.host, emit=self.emit)
            report = smoke_test(report, python, self.emit)
        report.raise_if_failed()
        for warning in report.warnings:
            if warning.check == "smoke":  # The build has shown the others.
                self.emit(Notice(f"{warning.wheel.name}: {warning}", is_warning=True))
        for path, facts in report.wheels.items():
            needed = (facts.build_record or {}).get("cpu_features", ())
            if more := ", ".join(sorted(set(needed) - RELEASE_FEATURES)):
                text = f"{path.name} needs more of a CPU than jaxlib does: {more}."
                self.emit(Notice(text, is_warning=True))
        return {
            path: sorted(
                {name for binary in facts.binaries.values() for name in binary.elf.needed}
                - facts.bundled_libraries
            )
            for path, facts in report.wheels.items()
        }
