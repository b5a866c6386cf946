"""What a JAX checkout's files say about how it is built. No release is known by its number."""

import fnmatch
import re
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.version import read_bazel_pin
from jaxlib_builder.workspaces.jax.starlark import flag_defaults, target_names

_SCRIPT = "build/build.py"
_XLA_PINS = ("third_party/xla/revision.bzl", "third_party/xla/workspace.bzl", "MODULE.bazel")
_XLA_COMMIT = re.compile(r'(?:^XLA_COMMIT\s*=\s*"|"xla-)([0-9a-f]{40})', re.MULTILINE)
_PYTHON_LOCK = re.compile(r"requirements_lock_(\d+)_(\d+)(_ft)?\.txt")


class Checkout:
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
        """Such a checkout has an option to go back to a local one, and no wheel tools to run."""
        return self.rc.defines("clang_local")

    @cached_property
    def version(self) -> Version | None:
        found = re.search(r"^_version = .(\d+(\.\d+)*)", self.text("jax/version.py"), re.MULTILINE)
        return Version(found[1]) if found else None

    @cached_property
    def python_versions(self) -> list[str]:
        """Those with a lock file, oldest first."""
        locks = (_PYTHON_LOCK.fullmatch(path.name) for path in self.root.glob("build/*.txt"))
        found = sorted((int(lock[1]), int(lock[2]), bool(lock[3])) for lock in locks if lock)
        return [f"{major}.{minor}{'-ft' * is_free}" for major, minor, is_free in found]

    @cached_property
    def xla_revision(self) -> str | None:
        pins = (_XLA_COMMIT.search(self.text(name)) for name in _XLA_PINS)
        return next((pin[1] for pin in pins if pin), None)

    @cached_property
    def defaults(self) -> dict[str, str]:
        """The defaults of its own build script's flags."""
        return flag_defaults(self.root / _SCRIPT)

    def script_mentions(self, text: str) -> bool:
        """For the few options that nothing but the script shows to be wanted."""
        return text in self.text(_SCRIPT) or not (self.root / _SCRIPT).exists()

    def build_file(self, package: str) -> Path:
        plain = self.root / package / "BUILD"
        named = plain.with_suffix(".bazel")
        return plain if plain.is_file() and not named.is_file() else named

    def first_target(self, *labels: str) -> str | None:
        """The first label that exists, preferring those that a BUILD file spells out."""
        for matches in (str.__eq__, fnmatch.fnmatchcase):
            for label in labels:
                package, _, name = label.removeprefix("//").partition(":")
                if package not in self._targets:
                    self._targets[package] = target_names(self.build_file(package))
                if any(matches(name, defined) for defined in self._targets[package]):
                    return label
        return None
