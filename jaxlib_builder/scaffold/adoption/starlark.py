"""Writes calls for a BUILD file, laid out as buildifier would."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_INDENT = "    "
# buildifier puts these before and after the attributes that it sorts by name.
_RANKS = {"name": -3, "srcs": -2, "hdrs": -1, "deps": 1}


@dataclass(frozen=True)
class Files:
    """Files by name and by `glob` pattern."""

    names: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.names or self.patterns)


Value = str | list[str] | Files


def fits_a_label(file: str) -> bool:
    """Says whether Bazel can name the file, glob it, and find it in a compiler's depfile."""
    return not re.search(r"[^ -~]|[:\\*?#]|^@|^ | $", file)


def quoted(text: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\{ord(found[0]):03o}", escaped) + '"'


def load(label: str, names: Iterable[str]) -> str:
    return f"load({', '.join(map(quoted, [label, *sorted(names)]))})\n"


def call(rule: str, attributes: Mapping[str, Value]) -> str:
    """Returns the text of a rule's call, without the attributes that are empty."""
    keys = sorted(filter(attributes.get, attributes), key=lambda key: (_RANKS.get(key, 0), key))
    lines = "".join(f"{_INDENT}{key} = {_format(attributes[key])},\n" for key in keys)
    return f"{rule}(\n{lines})\n"


def _format(value: Value) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list):
        return _list(value)
    names = [_list(value.names)] if value.names else []
    return " + ".join([*names, f"glob({_list(value.patterns)})"] if value.patterns else names)


def _list(texts: Iterable[str]) -> str:
    items = [quoted(text) for text in sorted(set(texts), key=_order)]
    if len(items) == 1:
        return f"[{items[0]}]"
    return "[\n" + "".join(f"{_INDENT * 2}{item},\n" for item in items) + f"{_INDENT}]"


def _order(text: str) -> tuple[int, list[str], str]:
    """Sorts files first, then labels of this package, then those of other repositories."""
    return {":": 1, "@": 2}.get(text[:1], 0), re.split("[.:]", text), text
