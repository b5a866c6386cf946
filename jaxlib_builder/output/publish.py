"""Puts a set of wheels, or of editable folders, in the output folder: all of them, or none."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.output import editable
from jaxlib_builder.output.swap import holding, swapping


def publish(wheels: Sequence[Path], folder: Path) -> None:
    """Replaces files of the same names and touches no others. A failure undoes every step."""
    try:
        with holding(folder):
            if changed := [wheel for wheel in wheels if not _is_published(wheel, folder)]:
                _swap_in(changed, folder)
    except OSError as error:
        raise BuilderError(
            f"Cannot publish to {folder}: {error.strerror or error}.",
            "The folder is as it was. Mend that, or choose another --output_path.",
        ) from error


def _is_published(wheel: Path, folder: Path) -> bool:
    existing = folder / wheel.name
    return existing.is_file() and filecmp.cmp(wheel, existing, shallow=False)


def _swap_in(wheels: Sequence[Path], folder: Path) -> None:
    with swapping(folder) as swap:
        for wheel in wheels:
            if wheel.is_dir():
                editable.stage(wheel, swap.new / wheel.name, replacing=folder / wheel.name)
            else:
                _copy_to_disk(wheel, swap.new / wheel.name)
        # No rename replaces a folder that holds files.
        leaving = [wheel.name for wheel in wheels if wheel.is_dir()]
        swap.commit(leaving, arriving=[wheel.name for wheel in wheels])


def _copy_to_disk(wheel: Path, destination: Path) -> None:
    with wheel.open("rb") as source, destination.open("wb") as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        os.fsync(copy.fileno())
