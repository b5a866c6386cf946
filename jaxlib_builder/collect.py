"""Copies what Bazel made out of its reach, so that what is verified is what is published."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.plan import Plan, PlannedWheel


@dataclass(frozen=True)
class Artifact:
    wheel: PlannedWheel
    path: Path


def emptied(folder: Path | None) -> None:
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)


def collect(plan: Plan, outputs: Mapping[str, Sequence[Path]], scratch: Path) -> list[Artifact]:
    return [Artifact(wheel, _collect(wheel, outputs, scratch)) for wheel in plan.wheels]


def _collect(wheel: PlannedWheel, outputs: Mapping[str, Sequence[Path]], scratch: Path) -> Path:
    files = [file for file in outputs.get(wheel.target, []) if file.suffix == ".whl"]
    if len(files) != 1:
        raise BuilderError(
            f"{wheel.target} made {len(files)} wheels, and {wheel.selector} needs one.",
            "Check that the target is a kernel_wheel, and that no Bazel option skips building it.",
        )
    if (scratch / files[0].name).exists():
        raise BuilderError(
            f"{wheel.selector} and another wheel are both named {files[0].name}.",
            "Check that only the plugin's extension depends on a gpu_library.",
        )
    return shutil.copyfile(files[0], scratch / files[0].name)
