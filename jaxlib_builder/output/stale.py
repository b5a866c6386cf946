"""Moves a kernel project's outdated wheels out of the way of `pip install dist/*.whl`."""

import json
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.output.swap import holding
from jaxlib_builder.wheels.dist_info import dist_info_file
from jaxlib_builder.wheels.sources import recorded_sources, source_digest

STALE_FOLDER = ".stale"

_NOT_FROM_THE_PACKAGES = re.compile(r"\.dist-info/|\.so(\.\d+)*$|/_sources\.json$")


@dataclass(frozen=True)
class _KernelWheel:
    """`release` is the project and its public version: what a plugin's requirement matches."""

    distribution: str
    release: tuple[str, Version]
    sources: dict[str, str] | None
    package_files: dict[str, int]

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Returns None for anything but a wheel with our build record."""
        try:
            name, version, _, _ = parse_wheel_filename(path.name)
            record = json.loads(dist_info_file(path, "jaxlib-builder.json") or b"")
            with zipfile.ZipFile(path) as archive:
                checksums = {info.filename: info.CRC for info in archive.infolist()}
        except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
            return None
        if not isinstance(record, dict):
            return None
        return cls(
            name,
            (re.sub(r"-(cuda|rocm)\d+$", "", name), Version(version.public)),
            recorded_sources(record) if "sources" in record else None,
            {n: crc for n, crc in checksums.items() if not _NOT_FROM_THE_PACKAGES.search(n)},
        )


def set_aside_stale_wheels(fresh: Sequence[Path], folder: Path, workspace: Path) -> list[str]:
    """Moves wheels of the same release, made from other sources, to STALE_FOLDER in `folder`.

    Returns their names. They are not deleted, since someone may have copied one there.
    """
    try:
        with holding(folder):
            others = sorted(set(folder.glob("*.whl")) - {folder / path.name for path in fresh})
            ours = list(filter(None, map(_KernelWheel.read, fresh))) if others else []
            stale = [path for path in others if ours and _is_stale(path, ours, workspace)]
            for path in stale:
                (folder / STALE_FOLDER).mkdir(exist_ok=True)
                path.replace(folder / STALE_FOLDER / path.name)
    except OSError as error:
        raise BuilderError(
            f"Cannot move an outdated wheel to {folder / STALE_FOLDER}: {error}.",
            "The new wheels are in place. Move the old one yourself, or build it too.",
        ) from error
    return [path.name for path in stale]


def _is_stale(path: Path, fresh: Sequence[_KernelWheel], workspace: Path) -> bool:
    wheel = _KernelWheel.read(path)
    if wheel is None or all(wheel.release != each.release for each in fresh):
        return False
    if wheel.sources is None:  # An earlier jaxlib-builder made it, from who knows what.
        return any(each.sources is not None for each in fresh)
    namesakes = (each for each in fresh if each.distribution == wheel.distribution)
    if any(each.package_files != wheel.package_files for each in namesakes):
        return True
    return any(_digest_of(workspace / name) != digest for name, digest in wheel.sources.items())


def _digest_of(source: Path) -> str | None:
    return source_digest(source.read_bytes()) if source.is_file() else None
