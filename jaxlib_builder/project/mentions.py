"""Reads which files a workspace's Bazel files name, without running Bazel.

Any quoted text that spells a file's label or path counts, so the answer errs towards too many.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

BUILD_FILES = ("BUILD", "BUILD.bazel")
REPOSITORY_FILES = ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel")
_BAZEL_FILE = re.compile(r"(^|/)(BUILD|WORKSPACE|MODULE)(\.bazel)?$|\.bzl$")
_COMMENT_OR_TEXT = re.compile(r"""#.*|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'""")
_EXCLUDE = re.compile(r"\bexclude\s*=\s*\[[^\]]*\]")
_SUFFIX = re.compile(r"[\w+]+")
_IMPORT = re.compile(r"""^\s*import\s+["']?%workspace%/([^\s"']+)""", re.MULTILINE)


def is_bazel_file(name: str) -> bool:
    return bool(_BAZEL_FILE.search(name))


def spelled_out(root: Path, files: Iterable[str]) -> set[str]:
    """Returns every path that the Bazel files among `files` may name. Most do not exist."""
    paths = set()
    for name, source in _sources(root, files):
        for text in _quoted(_EXCLUDE.sub("", source)):
            if text.startswith(("//", "@//")):
                package, _, target = text.partition("//")[2].partition(":")
                paths |= {posixpath.join(package, each) for each in (target, *BUILD_FILES)}
            else:
                paths.add(path := posixpath.join(posixpath.dirname(name), text.removeprefix(":")))
                if not path.startswith(("/", "../")):  # It may be a local_repository's folder.
                    paths |= {posixpath.join(path, each) for each in REPOSITORY_FILES}
    return paths


def glob_patterns(root: Path, files: Iterable[str]) -> list[str]:
    """Returns the globs of the BUILD files among `files`, written as in .gitignore."""
    builds = (name for name in files if posixpath.basename(name) in BUILD_FILES)
    patterns: list[str] = []
    for name, source in _sources(root, builds):
        folder, taken = posixpath.dirname(name), _quoted(_EXCLUDE.sub("", source))
        for text in (each for each in taken if "*" in each):
            # A pattern may be put together, as in folder + "/*." + suffix.
            suffixes = filter(_SUFFIX.fullmatch, taken) if text.endswith(".") else [""]
            start = "**" * text.startswith("/")
            patterns += (posixpath.join("/", folder, start + text + each) for each in suffixes)
        excluded = _quoted(" ".join(_EXCLUDE.findall(source)))
        patterns += ("!" + posixpath.join("/", folder, text) for text in excluded)
    return patterns


def imported_rc_files(root: Path) -> set[str]:
    """Returns the workspace's files without which its .bazelrc cannot be read."""
    found: set[str] = set()
    waiting = [".bazelrc"]
    while waiting:
        if (path := root / waiting.pop()).is_file():
            new = set(_IMPORT.findall(path.read_text(encoding="utf-8", errors="replace"))) - found
            found |= new
            waiting += new
    return found


def _sources(root: Path, files: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in filter(is_bazel_file, files):
        if (root / name).is_file():
            yield name, (root / name).read_text(encoding="utf-8", errors="replace")


def _quoted(source: str) -> list[str]:
    texts = (double or single for double, single in _COMMENT_OR_TEXT.findall(source))
    return list(filter(None, texts))
