"""Draws the rows of `python -m benchmarks.kernels --sweep --json FILE` as grids of speed-ups.

The SVG reads on a light page or a dark one, as each cell has its own background.
"""

import argparse
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

_CELL, _ROW, _LABELS, _TOP, _GAP = 56, 24, 62, 62, 22
# From the least speed-up of each band: its name, its background and its text's colour.
_BANDS = {
    0: ("under 1x", "#f59e42", "#1b1f24"),
    1: ("1x to 2x", "#dbe9fb", "#1b1f24"),
    2: ("2x to 5x", "#9cc4f4", "#1b1f24"),
    5: ("5x to 20x", "#2b6fd0", "#ffffff"),
    20: ("20x or more", "#17468f", "#ffffff"),
}


def chart(rows: Iterable[Mapping[str, Any]]) -> str:
    """Returns an SVG with a grid of size by batch for each kernel."""
    grids: dict[str, dict[tuple[int, int], float]] = {}
    for row in rows:
        grids.setdefault(row["kernel"], {})[row["size"], row["batch"]] = row["stock"] / row["ours"]
    sizes = sorted({size for grid in grids.values() for size, _ in grid})
    batches = sorted({batch for grid in grids.values() for _, batch in grid})
    step, bottom = _LABELS + len(batches) * _CELL + _GAP, _TOP + len(sizes) * _ROW
    parts = []
    for index, (kernel, grid) in enumerate(grids.items()):
        left = index * step + _LABELS
        middle = left + len(batches) * _CELL // 2
        parts.append(_text(middle, 0, f"{kernel}: speed-up over JAX", 'font-weight="bold"'))
        parts.append(_text(middle, _TOP - 42, "matrices in the batch"))
        for column, batch in enumerate(batches):
            parts.append(_text(left + column * _CELL + _CELL // 2, _TOP - _ROW, f"{batch:,}"))
        for line, size in enumerate(sizes):
            parts.append(_text(left - 6, _TOP + line * _ROW, f"{size}x{size}", 'text-anchor="end"'))
        for (size, batch), speed_up in grid.items():
            x, y = left + batches.index(batch) * _CELL, _TOP + sizes.index(size) * _ROW
            shown = f"{speed_up:.{2 if speed_up < 2 else 1 if speed_up < 10 else 0}f}"
            parts.append(_cell(x, y, _CELL, f"{shown}x", float(shown)))
    for index, (least, (name, _, _)) in enumerate(_BANDS.items()):
        parts.append(_cell(_LABELS + index * 96, bottom + 14, 96, name, least))
    width = max(len(grids) * step - _GAP, _LABELS + len(_BANDS) * 96)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 14 + _ROW}" '
        'font-family="sans-serif" font-size="12" text-anchor="middle" fill="#767c85">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def _cell(x: int, y: int, width: int, text: str, speed_up: float) -> str:
    _, background, ink = _BANDS[max(least for least in _BANDS if least <= speed_up)]
    box = f'<rect x="{x}" y="{y}" width="{width - 2}" height="{_ROW - 2}" fill="{background}"/>'
    return box + _text(x + width // 2 - 1, y, text, f'fill="{ink}"')


def _text(x: int, top: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{top + 15}" {attributes}>{escape(text)}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="the file that --json wrote")
    parser.add_argument("svg", type=Path, nargs="?", default=Path("docs/images/kernels.svg"))
    arguments = parser.parse_args()
    arguments.svg.write_text(chart(map(json.loads, arguments.rows.read_text().splitlines())))


if __name__ == "__main__":
    main()
