"""What a JAX checkout's files say about how it is built. No release is known by its number."""

import ast
import fnmatch
import hashlib
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.startup import read_bazel_pin
from jaxlib_builder.targets.python import Python
from jaxlib_builder.workspaces.jax.build_files import BuildGraph, StarlarkFile, keyword, package_of

# These decide which XLA and which toolchain rules Bazel fetches, and how it patches them.
PIN_FILES = ("WORKSPACE", "third_party/xla/revision.bzl", "third_party/xla/workspace.bzl")

_SCRIPT = "build/build.py"
_XLA_PINS = ("third_party/xla/revision.bzl", "third_party/xla/workspace.bzl", "MODULE.bazel")
_XLA_COMMIT = re.compile(r'(?:^XLA_COMMIT\s*=\s*"|"xla-)([0-9a-f]{40})', re.MULTILINE)
_PYTHON_LOCK = re.compile(r"requirements_lock_(\d+)_(\d+)(_ft)?\.txt")


class Checkout:
    """A clone of JAX, read without running any of it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.bazel_version = read_bazel_pin(root)
        self.rc = self.rc_with()
        self.graph = BuildGraph(root)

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
    def pins(self) -> str:
        """A digest that equals a release's if the checkout has that release's XLA and rules."""
        return digest_of_pins(map(self.text, PIN_FILES))

    @cached_property
    def defaults(self) -> dict[str, str]:
        """The defaults of its own build script's flags."""
        return _flag_defaults(self.graph.read(_SCRIPT))

    def script_mentions(self, text: str) -> bool:
        """Says whether its build.py holds a text. Some options leave no other trace."""
        return text in self.text(_SCRIPT) or not (self.root / _SCRIPT).exists()

    def first_target(self, *labels: str) -> str | None:
        """Returns the first label that exists, preferring those that a BUILD file spells out."""
        for matches in (str.__eq__, fnmatch.fnmatchcase):
            for label in labels:
                defined = self.graph.package(package_of(label)).targets
                if any(matches(label, each) for each in defined if not each.endswith(":*")):
                    return label
        return None


def digest_of_pins(texts: Iterable[str]) -> str:
    """Returns a digest of the texts of `PIN_FILES`, without their spaces and lines of comment."""
    code = re.sub(r"(?m)^[ \t]*#.*", "", "\n".join(texts))
    return hashlib.sha256("".join(code.split()).encode()).hexdigest()[:16]


def _flag_defaults(script: StarlarkFile) -> dict[str, str]:
    """Returns the defaults that a script gives to argparse as plain text."""
    defaults = {}
    for call in script.calls:
        match call.args, keyword(call, "default"):
            case [ast.Constant(str(flag)), *_], ast.Constant(str(default)):
                defaults[flag.removeprefix("--")] = default
    return defaults
