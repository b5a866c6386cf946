"""Reads which files a workspace's Bazel files name, without running Bazel.

Any quoted text that spells a file's label or path counts, so the answer errs towards too many.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

BUILD_FILES = ("BUILD", "BUILD.bazel")
_BAZEL_FILE = re.compile(r"(^|/)(BUILD|WORKSPACE|MODULE)(\.bazel)?$|\.bzl$")
_COMMENT_OR_TEXT = re.compile(r"""#.*|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'""")


def is_bazel_file(name: str) -> bool:
    return bool(_BAZEL_FILE.search(name))


def spelled_out(root: Path, files: Iterable[str]) -> set[str]:
    """Returns every path that the Bazel files among `files` may name. Most do not exist."""
    paths = set()
    for name, text in _quoted_texts(root, files):
        if text.startswith(("//", "@//")):
            package, _, target = text.partition("//")[2].partition(":")
            paths |= {posixpath.join(package, each) for each in (target, *BUILD_FILES)}
        else:
            paths.add(posixpath.join(posixpath.dirname(name), text.removeprefix(":")))
    return paths


def glob_patterns(root: Path, files: Iterable[str]) -> list[str]:
    """Returns the globs of the BUILD files among `files`, written as in .gitignore."""
    builds = (name for name in files if posixpath.basename(name) in BUILD_FILES)
    patterns = []
    for name, text in _quoted_texts(root, builds):
        if "*" in text:
            # A pattern may be put together, as in folder + "/*." + suffix.
            whole = "**" * text.startswith("/") + text + "*" * text.endswith(".")
            patterns.append(posixpath.join("/", posixpath.dirname(name), whole))
    return patterns


def _quoted_texts(root: Path, files: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in filter(is_bazel_file, files):
        if (root / name).is_file():
            source = (root / name).read_text(encoding="utf-8", errors="replace")
            texts = (double or single for double, single in _COMMENT_OR_TEXT.findall(source))
            yield from ((name, text) for text in texts if text)
