"""The Bazel repository `@jaxlib_builder`, for workspaces that have no rules of their own.

Bazel reads it from the cache folder, not from site-packages: pip builds in an environment that it
then deletes, and a later plain `bazel` command must still find the rules.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from jaxlib_builder.bazel.options import quote

_PACKAGE = Path(__file__).parent.parent
# The rules are beside the package in a checkout, and inside it once it is installed.
HOME = _PACKAGE / "rules" if (_PACKAGE / "rules").is_dir() else _PACKAGE.parent

_RC_FILE = ".bazelrc"
_FILES = (_RC_FILE, "BUILD.bazel", "LICENSE", "WORKSPACE")
_FOLDERS = ("libs", "toolchains", "plugins/runtime")


@dataclass(frozen=True)
class Rules:
    """A copy of the rules. `folder` is named after their contents, so it is never out of date."""

    folder: Path
    files: Mapping[str, Path] = field(repr=False)

    @classmethod
    def of_this_tool(cls, cache_dir: Path) -> Self:
        files = dict(sorted(_files()))
        # The rc file names its own folder, so a cache that has moved needs another copy.
        digest = hashlib.sha256(os.fsencode(cache_dir))
        for name, path in files.items():
            digest.update(os.fsencode(name) + hashlib.sha256(path.read_bytes()).digest())
        return cls(rules_dir_of(cache_dir) / digest.hexdigest()[:12], files)

    @property
    def rc_file(self) -> Path:
        """The copy of this tool's `.bazelrc`, which defines the `--config` names."""
        return self.folder / _RC_FILE

    def ensure(self) -> None:
        if self.folder.is_dir():
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.folder.parent) as scratch:
            self._copy_to(tree := Path(scratch, "tree"))
            try:
                tree.rename(self.folder)
            except OSError:
                if not self.folder.is_dir():  # Otherwise another run has just made the same.
                    raise

    def _copy_to(self, tree: Path) -> None:
        for name, source in self.files.items():
            content = source.read_bytes()
            if name == _RC_FILE:
                content = content.replace(b"%workspace%", os.fsencode(quote(str(self.folder))))
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(content)
            (tree / name).chmod(0o555 if source.stat().st_mode & 0o100 else 0o444)


def rules_dir_of(cache_dir: Path) -> Path:
    return cache_dir / "rules"


def _files() -> Iterator[tuple[str, Path]]:
    yield from ((name, HOME / name) for name in _FILES)
    for name in _FOLDERS:
        yield from _files_below(HOME / name, name, without="locks")
    # The wheel rule runs a part of this package.
    yield from _files_below(_PACKAGE, _PACKAGE.name, without="rules")


def _files_below(top: Path, prefix: str, without: str) -> Iterator[tuple[str, Path]]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in (without, "__pycache__")]
        for name in names:
            yield f"{prefix}{folder.removeprefix(str(top))}/{name}", Path(folder, name)
