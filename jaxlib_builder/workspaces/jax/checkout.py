"""What a JAX checkout's files say about how it is built. No release is known by its number."""

import ast
import fnmatch
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.startup import read_bazel_pin
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.targets.python import Python

_SCRIPT = "build/build.py"
_XLA_PINS = ("third_party/xla/revision.bzl", "third_party/xla/workspace.bzl", "MODULE.bazel")
_XLA_COMMIT = re.compile(r'(?:^XLA_COMMIT\s*=\s*"|"xla-)([0-9a-f]{40})', re.MULTILINE)
_PYTHON_LOCK = re.compile(r"requirements_lock_(\d+)_(\d+)(_ft)?\.txt")

_PLACEHOLDER = re.compile(r"%[sd]|\{\w*\}")


class Checkout:
    """A clone of JAX, read without running any of it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.bazel_version = read_bazel_pin(root)
        self.rc = self.rc_with()
        self._targets: dict[str, list[str]] = {}

    def rc_with(self, *extra_files: str) -> RcFiles:
        return RcFiles(self.root, ".bazelrc", *extra_files)

    def text(self, name: str) -> str:
        path = self.root / name
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""

    @property
    def has_hermetic_clang(self) -> bool:
        """Whether Bazel fetches its clang. Such a checkout also has only wheel rules to build."""
        return self.rc.defines("clang_local")

    @cached_property
    def version(self) -> Version | None:
        found = re.search(r"^_version = .(\d+(\.\d+)*)", self.text("jax/version.py"), re.MULTILINE)
        return Version(found[1]) if found else None

    @cached_property
    def python_versions(self) -> list[Python]:
        """The Pythons that it has a lock file for, oldest first."""
        locks = (_PYTHON_LOCK.fullmatch(path.name) for path in self.root.glob("build/*.txt"))
        found = sorted((int(lock[1]), int(lock[2]), bool(lock[3])) for lock in locks if lock)
        return [Python.of(f"{major}.{minor}", is_free_threaded=ft) for major, minor, ft in found]

    @cached_property
    def xla_revision(self) -> str | None:
        pins = (_XLA_COMMIT.search(self.text(name)) for name in _XLA_PINS)
        return next((pin[1] for pin in pins if pin), None)

    @cached_property
    def defaults(self) -> dict[str, str]:
        """The defaults of its own build script's flags."""
        return _flag_defaults(self.root / _SCRIPT)

    def script_mentions(self, text: str) -> bool:
        """Says whether its build.py holds a text. Some options leave no other trace."""
        return text in self.text(_SCRIPT) or not (self.root / _SCRIPT).exists()

    def build_file(self, package: str) -> Path:
        plain = self.root / package / "BUILD"
        named = plain.with_suffix(".bazel")
        return plain if plain.is_file() and not named.is_file() else named

    def first_target(self, *labels: str) -> str | None:
        """Returns the first label that exists, preferring those that a BUILD file spells out."""
        for matches in (str.__eq__, fnmatch.fnmatchcase):
            for label in labels:
                package, _, name = label.removeprefix("//").partition(":")
                if package not in self._targets:
                    self._targets[package] = _target_names(self.build_file(package))
                if any(matches(name, defined) for defined in self._targets[package]):
                    return label
        return None


def _target_names(build_file: Path) -> list[str]:
    """Returns the names in a BUILD file, with a pattern such as `cuda*` for a computed one."""
    names = (_keyword(call, "name") for call in _calls(build_file))
    return [pattern for name in names if name and (pattern := _pattern(name)) != "*"]


def _flag_defaults(script: Path) -> dict[str, str]:
    """Returns the defaults that a script gives to argparse as plain text."""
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
