"""Draws pairs of times as a small SVG that reads on a light page or a dark one."""

from collections.abc import Mapping
from xml.sax.saxutils import escape

_WIDTH, _LABELS, _LONGEST, _ROW, _BAR = 760, 260, 430, 44, 15
_COLOURS = {"jaxlib-builder": "#2b7de0", "scikit-build-core with ccache": "#9aa0a6"}


def chart(pairs: Mapping[str, tuple[float, float]]) -> str:
    scale = _LONGEST / max(max(pair) for pair in pairs.values())
    parts = []
    for index, (name, colour) in enumerate(_COLOURS.items()):
        x = _LABELS + 150 * index
        parts += [_bar(x, 6, _BAR, colour), _text(x + _BAR + 6, 6, name)]
    for row, (title, pair) in enumerate(pairs.items(), start=1):
        top = row * _ROW - 8
        parts.append(_text(0, top + _BAR // 2, title))
        for index, (seconds, colour) in enumerate(zip(pair, _COLOURS.values(), strict=True)):
            y, length = top + index * (_BAR + 1), seconds * scale
            parts.append(_bar(_LABELS, y, length, colour))
            parts.append(_text(_LABELS + length + 6, y, f"{seconds:.1f} s"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" '
        f'height="{(len(pairs) + 1) * _ROW - 12}" font-family="sans-serif" font-size="13" '
        'fill="#767c85">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def _bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{_BAR}" fill="{colour}"/>'


def _text(x: float, top: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{top + 12}">{escape(text)}</text>'
