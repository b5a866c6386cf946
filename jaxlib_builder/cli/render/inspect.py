"""What `inspect` prints, for people and as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table

from jaxlib_builder.cli.render.output import Output, counted, format_size
from jaxlib_builder.verify.checks.ffi_version import ffi_version_of
from jaxlib_builder.verify.contents import Contents
from jaxlib_builder.verify.findings import printable


def show(output: Output, contents: Contents) -> None:
    if output.as_json:
        output.print_json(contents.as_json())
    else:
        _print(output.results, contents)
    for defect in contents.wheel.defects:
        output.messages.print(f"warning: {defect.of(contents.wheel.path)}")


def _print(console: Console, contents: Contents) -> None:
    wheel = contents.wheel
    overview = {
        "Size": f"{format_size(wheel.size)}, {format_size(contents.unpacked_size)} unpacked",
        "Members": f"{len(wheel.members)}, of which {len(wheel.binaries)} ELF",
        "True tag": contents.true_platform,
        "XLA FFI": ffi_version_of(wheel),
        "Requires": ", ".join(str(each) for each in wheel.requirements if not each.marker),
    }
    _section(console, wheel.path.name, (), [(k, text) for k, text in overview.items() if text])
    rows = [(format_size(m.size), format_size(m.packed_size), n) for n, m in contents.largest]
    _section(console, "Largest members", ("Size", "Packed", "Member"), rows, numbers=(0, 1))
    rows = [(each.name, each.source, str(len(each.needed_by))) for each in contents.libraries]
    _section(console, "Libraries", ("Library", "From", "Needed by"), rows, numbers=(2,))
    code = [
        (each.name, each.kind, str(each.fatbins), ", ".join(Path(m).name for m in each.members))
        for each in contents.architectures
    ]
    _section(console, "GPU code", ("Architecture", "Kind", "Fatbins", "In"), code, numbers=(2,))
    if origins := (wheel.build_record or {}).get("prebuilt_xla"):
        _section(console, "Built over a prebuilt XLA", (), _origin_rows(origins))
    for part in ("options", "components"):
        recorded = (wheel.build_record or {}).get(part, {})
        pairs = [(k, v if isinstance(v, str) else json.dumps(v)) for k, v in recorded.items()]
        _section(console, f"Build {part}", (), pairs)
    if not wheel.build_record:
        console.print("No build options are recorded.")


def _origin_rows(origins: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Says where the members are from. Only --json names each reused one that is no binary."""
    base, reused = origins["base"], list(map(str, origins["reused"]))
    binaries = [name.rpartition("/")[2] for name in reused if name.endswith(".so")]
    others = counted(len(reused) - len(binaries), "other file")
    return [
        ("Compiled", ", ".join(map(str, origins["compiled"]))),
        ("From the checkout", ", ".join(map(str, origins["from_checkout"]))),
        ("Reused", f"{', '.join(binaries)} and {others}" if binaries else others),
        *((f"Base {key}", str(value)) for key, value in base.items()),
        ("XLA revision", str(origins.get("xla_revision") or "unknown")),
    ]


def _section(
    console: Console,
    title: str,
    headings: Sequence[str],
    rows: Sequence[Iterable[str]],
    numbers: Sequence[int] = (),
) -> None:
    if not rows:
        return
    columns = [
        Column(heading, justify="right" if index in numbers else "left", overflow="fold")
        for index, heading in enumerate(headings or ("", ""))
    ]
    table = Table(
        *columns, box=None, pad_edge=False, show_header=bool(headings), header_style="dim"
    )
    for row in rows:
        table.add_row(*map(printable, row))
    console.print(printable(title), style="bold")
    console.print(Padding(table, (0, 0, 1, 2), expand=False), soft_wrap=False)
