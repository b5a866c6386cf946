"""Moves a kernel project's outdated wheels out of the way of `pip install dist/*.whl`."""

import json
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.output.swap import locked_output_folder
from jaxlib_builder.output.symbols import (
    build_ids_of,
    symbols_following_wheels,
    symbols_in,
)
from jaxlib_builder.targets.accelerator import Accelerator
from jaxlib_builder.targets.platform import KERNEL_PLATFORMS
from jaxlib_builder.wheels.dist_info import BUILD_RECORD, dist_info_file
from jaxlib_builder.wheels.sources import recorded_sources, source_digest

STALE_FOLDER = ".stale"
_BUILT_FILE = re.compile(r"\.dist-info/|\.so(\.\d+)*$|/_sources\.json$")


@dataclass(frozen=True)
class _KernelWheel:
    """The facts that show whether a wheel is stale. `release` is its project and public version."""

    distribution: str
    machines: frozenset[str]  # Empty if it suits any.
    release: tuple[str, Version]
    sources: dict[str, str] | None  # The digest of each, by its path in the workspace.
    package_files: dict[str, int]  # The checksum of each file that was copied in as it was.

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Reads a wheel that has our build record. Returns None for any other file."""
        try:
            name, version, _, tags = parse_wheel_filename(path.name)
            record = json.loads(dist_info_file(path, BUILD_RECORD) or b"")
            with zipfile.ZipFile(path) as archive:
                checksums = {info.filename: info.CRC for info in archive.infolist()}
        except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
            return None
        if not isinstance(record, dict):
            return None
        accelerator = Accelerator.of_distribution(name)
        project = name.removesuffix(f"-{accelerator}") if accelerator.major else name
        return cls(
            name,
            frozenset(
                p.machine for p in KERNEL_PLATFORMS for t in tags if t.platform.endswith(p.machine)
            ),
            (project, Version(version.public)),
            recorded_sources(record) if "sources" in record else None,
            {n: crc for n, crc in checksums.items() if not _BUILT_FILE.search(n)},
        )


def set_aside_stale_wheels(
    fresh: Sequence[Path], folder: Path, workspace: Path, package_files: Mapping[str, str]
) -> list[str]:
    """Moves wheels of the same release, made from other sources, to `folder`/.stale.

    Returns their names. They are not deleted, since someone may have copied one there.
    """
    try:
        with locked_output_folder(folder):
            others = sorted(set(folder.glob("*.whl")) - {folder / path.name for path in fresh})
            ours = list(filter(None, map(_KernelWheel.read, fresh))) if others else []
            stale = [
                path for path in others if ours and _is_stale(path, ours, workspace, package_files)
            ]
            for path in stale:
                _move_with_symbols(path, folder / STALE_FOLDER)
    except OSError as error:
        raise BuilderError(
            f"Cannot move an outdated wheel to {folder / STALE_FOLDER}: {error}.",
            "The new wheels are in place. Move the old one yourself, or build it too.",
        ) from error
    return [path.name for path in stale]


def _move_with_symbols(wheel: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    symbols = symbols_in(wheel.parent, build_ids_of([wheel]))
    with symbols_following_wheels(wheel.parent, {}), symbols_following_wheels(folder, symbols):
        wheel.replace(folder / wheel.name)


def _is_stale(
    path: Path, fresh: Sequence[_KernelWheel], workspace: Path, package_files: Mapping[str, str]
) -> bool:
    wheel = _KernelWheel.read(path)
    if wheel is None or all(wheel.release != each.release for each in fresh):
        return False
    if wheel.sources is None:  # An earlier jaxlib-builder made it, and recorded no sources.
        return any(each.sources is not None for each in fresh)
    # A generated file may differ from one CPU to another, however fresh both wheels are.
    for_its_cpu = (each for each in fresh if len(each.machines | wheel.machines) < 2)
    namesakes = (each for each in for_its_cpu if each.distribution == wheel.distribution)
    if any(each.package_files != wheel.package_files for each in namesakes):
        return True
    for place in wheel.package_files.keys() & package_files.keys():
        source = workspace / package_files[place]
        if source.is_file() and zlib.crc32(source.read_bytes()) != wheel.package_files[place]:
            return True
    return any(_digest_of(workspace / name) != digest for name, digest in wheel.sources.items())


def _digest_of(source: Path) -> str | None:
    return source_digest(source.read_bytes()) if source.is_file() else None
