"""Copies what Bazel made out of its reach, so that what is verified is what is published."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.output.symbols import BUILD_ID
from jaxlib_builder.plan import Plan, PlannedWheel

_CHECK_THE_TARGET = "Check the target, and that no Bazel option skips building it."


@dataclass(frozen=True)
class Artifact:
    kind: Literal["wheel", "editable", "sdist"]
    wheel: PlannedWheel
    path: Path
    # The files of a wheel's separate debug symbols, by build id.
    symbols: Mapping[str, Path] = field(default_factory=dict)


def empty_tool_outputs(plan: Plan) -> None:
    """Empties the folders that `bazel run` targets write to, so that no old file is collected."""
    for folder in filter(None, (wheel.tool_output for wheel in plan.wheels)):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)


class Collector:
    """Gathers the artifacts of a run's plans, as copies in a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._by_name: dict[str, Artifact] = {}

    @property
    def artifacts(self) -> list[Artifact]:
        return list(self._by_name.values())

    def add(self, plan: Plan, outputs: Mapping[str, Sequence[Path]]) -> None:
        for made in (each for wheel in plan.wheels for each in _artifacts_of(wheel, outputs)):
            earlier = self._by_name.get(made.path.name)
            if made.wheel.finish:
                whole = made.wheel.finish(made.path, self._scratch)
                self._by_name[whole.name] = Artifact(made.kind, made.wheel, whole)
            elif earlier is None:
                copy = _copy(made.path, self._scratch / made.path.name)
                symbols = {k: _copy(v, self._scratch / v.name) for k, v in made.symbols.items()}
                self._by_name[copy.name] = Artifact(made.kind, made.wheel, copy, symbols)
            # A wheel that suits every Python is made again for each of a matrix.
            elif earlier.wheel.selector != made.wheel.selector:
                raise BuilderError(
                    f"{made.wheel.selector} and another wheel are both named {made.path.name}.",
                    "Check that only the plugin's extension depends on a gpu_library.",
                )


def _artifacts_of(wheel: PlannedWheel, outputs: Mapping[str, Sequence[Path]]) -> Iterator[Artifact]:
    written = wheel.tool_output
    files = list(written.glob("*")) if written else outputs.get(wheel.target, [])
    if not wheel.is_packed:
        yield Artifact("editable", wheel, _project_folder(wheel, files))
    else:
        packed = _only_file(files, ".whl", wheel.target, wheel.selector)
        debug = (file for file in files if file.suffix == ".debug")
        symbols = {file.stem: file for file in debug if BUILD_ID.fullmatch(file.stem)}
        yield Artifact("wheel", wheel, packed, symbols)
    if target := wheel.sdist_target:
        sdist = _only_file(outputs.get(target, []), ".tar.gz", target, wheel.selector)
        yield Artifact("sdist", wheel, sdist)


def _only_file(files: Sequence[Path], suffix: str, target: str, selector: str) -> Path:
    found = [file for file in files if file.name.endswith(suffix)]
    if len(found) != 1:
        what = "wheels" if suffix == ".whl" else "source packages"
        raise BuilderError(
            f"{target} made {len(found)} {what}, and {selector} needs one.", _CHECK_THE_TARGET
        )
    return found[0]


def _project_folder(wheel: PlannedWheel, files: Sequence[Path]) -> Path:
    if not files:
        raise BuilderError(f"{wheel.target} made no files for {wheel.selector}.", _CHECK_THE_TARGET)
    shared = Path(os.path.commonpath(files))
    folder = shared if shared.is_dir() else shared.parent
    if not any((folder / name).is_file() for name in ("setup.py", "pyproject.toml")):
        raise BuilderError(
            f"{wheel.target} made no setup.py or pyproject.toml, so pip could not install it.",
            _CHECK_THE_TARGET,
        )
    return folder


def _copy(source: Path, destination: Path) -> Path:
    """Copies a file or folder as writable, which Bazel's outputs are not."""
    if source.is_dir():
        destination.mkdir()
        for child in source.iterdir():
            _copy(child, destination / child.name)
    else:
        shutil.copyfile(source, destination)
        if source.suffix not in (".whl", ".gz") and os.access(source, os.X_OK):
            destination.chmod(destination.stat().st_mode | 0o111)
    return destination
