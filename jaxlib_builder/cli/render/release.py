"""What `release` prints, for people and as JSON."""

import platform
import shlex
from collections.abc import Sequence

from jaxlib_builder.cli.render import build
from jaxlib_builder.cli.render.output import Output, format_size
from jaxlib_builder.release.job import Release, Released
from jaxlib_builder.release.matrix import Cell, Matrix
from jaxlib_builder.settings.host import Host


def show_cells(output: Output, matrix: Matrix, cells: Sequence[Cell]) -> None:
    stamp = {"wheel_type": matrix.stamp.type, "version_suffix": matrix.stamp.suffix}
    width = max(len(cell.name) for cell in cells)
    lines = (f"{cell.name:{width}}  {', '.join(cell.settings.wheels)}" for cell in cells)
    output.show({**stamp, "cells": [_cell_fields(cell, matrix) for cell in cells]}, lines)


def _cell_fields(cell: Cell, matrix: Matrix) -> dict[str, object]:
    stamp = {
        "wheel_type": matrix.stamp.type,
        "wheel_build_date": matrix.stamp.date,
        "wheel_git_hash": matrix.stamp.git_hash,
        "wheel_version_suffix": matrix.stamp.custom_suffix,
    }
    return {
        "name": cell.name,
        "accelerator": cell.accelerator,
        "target_cpu": cell.settings.target_cpu,
        "python": cell.python,
        "wheels": cell.settings.wheels,
        "arguments": [f"--only={cell.name}", *(f"--{k}={v}" for k, v in stamp.items() if v)],
    }


def show_plans(output: Output, release: Release, host: Host) -> None:
    if output.as_json:
        cells = [
            {**_cell_fields(job.cell, job.matrix), **build.as_json([job.plan], None)}
            for job in release.jobs
        ]
        output.print_json({"cells": cells})
        return
    for job in release.jobs:
        output.results.print(f"\n{job.cell.name}", style="bold underline")
        build.print_plans(output.results, [job.plan], host, is_written=False)


def show_released(output: Output, released: Released) -> None:
    if output.as_json:
        output.print_json(_released_fields(released))
        return
    console, manifest, identity = output.results, released.manifest, released.manifest.identity
    console.print(f"\n{identity.project} {identity.version} in {released.folder}", style="bold")
    for name, file in sorted(manifest.files.items()):
        console.print(f"  {format_size(file.size):>10}  {name}")
    if untested := [cell.name for cell in manifest.cells if not cell.smoke_tested]:
        console.print(f"Not smoke-tested: {', '.join(untested)}")
    if manifest.missing:
        console.print(f"Still to build, here or for --merge: {', '.join(manifest.missing)}")
        return
    # The last cell is a GPU's if there is one, and its wheels install together.
    here = [cell for cell in manifest.cells if cell.target_cpu in (None, platform.machine())]
    files = (manifest.files[name] for name in (here or manifest.cells)[-1].files)
    # By path, since pip would look for a name on PyPI too, where anyone could hold it.
    paths = (str(released.folder / file.name) for file in files if file.is_wheel)
    console.print(f"To try it: pip install {shlex.join(paths)}")


def _released_fields(released: Released) -> dict[str, object]:
    manifest = released.manifest
    files: dict[str, list[object]] = {"wheels": [], "sdists": []}
    for name, file in sorted(manifest.files.items()):
        entry = {"path": str(released.folder / name), "sha256": file.sha256}
        files["wheels" if file.is_wheel else "sdists"].append(entry)
    return {
        "path": str(released.folder),
        "version": manifest.identity.version,
        "commit": manifest.identity.commit,
        "cells": [{"name": c.name, "built": c.name in released.built} for c in manifest.cells],
        "missing": manifest.missing,
        "not_smoke_tested": [cell.name for cell in manifest.cells if not cell.smoke_tested],
        **files,
    }
