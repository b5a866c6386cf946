"""Reads names and defaults out of BUILD files and scripts, without running them."""

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.errors import RefusedError

_PLACEHOLDER = re.compile(r"%[sd]|\{\w*\}")


def target_names(build_file: Path) -> list[str]:
    """A name that is computed, as `"cuda%s" % major` is, comes as the pattern `cuda*`."""
    names = (_keyword(call, "name") for call in _calls(build_file))
    return [pattern for name in names if name and (pattern := _pattern(name)) != "*"]


def flag_defaults(script: Path) -> dict[str, str]:
    """The defaults that a script gives to argparse as plain text."""
    defaults = {}
    for call in _calls(script):
        match call.args, _keyword(call, "default"):
            case [ast.Constant(str(flag)), *_], ast.Constant(str(default)):
                defaults[flag.removeprefix("--")] = default
    return defaults


def _calls(path: Path) -> Iterator[ast.Call]:
    if not path.is_file():
        return
    try:
        # Starlark's syntax is a subset of Python's.
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise RefusedError(
            f"Cannot read {path}: {error}.", "Mend it, or restore it from version control."
        ) from error
    yield from (node for node in ast.walk(tree) if isinstance(node, ast.Call))


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def _pattern(text: ast.expr) -> str:
    match text:
        case ast.Constant(str(literal)):
            return literal
        case ast.BinOp(left, ast.Add(), right):
            return _pattern(left) + _pattern(right)
        case ast.BinOp(template, ast.Mod()) | ast.Call(ast.Attribute(template, "format")):
            return _PLACEHOLDER.sub("*", _pattern(template))
    return "*"
