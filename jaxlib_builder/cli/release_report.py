"""What `release` prints, for people and as JSON."""

from collections.abc import Sequence

from jaxlib_builder.cli import report
from jaxlib_builder.cli.output import Output
from jaxlib_builder.cli.words import format_size
from jaxlib_builder.release.index import INDEX
from jaxlib_builder.release.job import Release, Released
from jaxlib_builder.release.matrix import Cell, Matrix
from jaxlib_builder.settings.host import Host


def show_cells(output: Output, matrix: Matrix, cells: Sequence[Cell]) -> None:
    if output.as_json:
        fields = [_cell_fields(cell, matrix) for cell in cells]
        stamp = {"wheel_type": matrix.stamp.type, "version_suffix": matrix.stamp.suffix}
        output.print_json({**stamp, "cells": fields})
        return
    width = max(len(cell.name) for cell in cells)
    for cell in cells:
        output.results.print(f"{cell.name:{width}}  {', '.join(cell.settings.wheels)}")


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
        "python": cell.python,
        "wheels": cell.settings.wheels,
        "arguments": [f"--only={cell.name}", *(f"--{k}={v}" for k, v in stamp.items() if v)],
    }


def show_plans(output: Output, release: Release, host: Host) -> None:
    if output.as_json:
        cells = [
            {**_cell_fields(job.cell, job.matrix), **report.as_json([job.plan], None)}
            for job in release.jobs
        ]
        output.print_json({"cells": cells})
        return
    for job in release.jobs:
        output.results.print(f"\n{job.cell.name}", style="bold underline")
        report.print_plans(output.results, [job.plan], host, is_written=False)


def show_released(output: Output, released: Released) -> None:
    folder, manifest = released.folder, released.manifest
    files = [manifest.files[name] for name in sorted(manifest.files)]
    if output.as_json:
        wheels, sdists = (
            [
                {"path": str(folder / f.name), "sha256": f.sha256}
                for f in files
                if f.is_wheel is kind
            ]
            for kind in (True, False)
        )
        cells = [{"name": c.name, "built": c.name in released.built} for c in manifest.cells]
        output.print_json(
            {
                "path": str(folder),
                "version": manifest.identity.version,
                "commit": manifest.identity.commit,
                "cells": cells,
                "missing": manifest.missing,
                "wheels": wheels,
                "sdists": sdists,
            }
        )
        return
    console, identity = output.results, manifest.identity
    console.print(f"\n{identity.project} {identity.version} in {folder}", style="bold")
    for file in files:
        console.print(f"  {format_size(file.size):>10}  {file.name}")
    if manifest.missing:
        console.print(f"Still to build, here or for --merge: {', '.join(manifest.missing)}")
    else:
        # A plugin's name extends that of the wheel that it needs.
        main = min((file for file in files if file.is_wheel), key=lambda file: len(file.project))
        index = (folder / INDEX).as_uri()
        console.print(
            f"To try it: pip install --extra-index-url {index} {main.project}=={main.version}"
        )
