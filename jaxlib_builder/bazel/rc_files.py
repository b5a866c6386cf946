"""Reads Bazel's rc files: which configs they define, and what a list of options comes to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jaxlib_builder.bazel.options import RC_FILE

_WORD = re.compile(r"""#.*|(?:\\.|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[^\s"'#\\])+""", re.ASCII)
_PIECE = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1?|\\.""")
_BUILD_VERBS = ("always", "common", "build")
_MAY_STAND_APART = ("--action_env", "--config", "--repo_env")


def split_line(line: str) -> list[str]:
    """The inverse of `options.quote`."""

    def unquote(piece: re.Match[str]) -> str:
        return re.sub(r"\\(.)", r"\1", piece[2] if piece[1] else piece[0])

    return [_PIECE.sub(unquote, word) for word in _WORD.findall(line) if word[0] != "#"]


class RcFiles:
    """The options that `bazel build` gets from some rc files and those that they import.

    The file that jaxlib-builder writes is left out: it says nothing about the workspace itself.
    `after_ours` are the `build` options that follow it and so win; None if nothing imports it.
    """

    def __init__(self, workspace: Path, *names: str) -> None:
        self._workspace = workspace
        self.after_ours: list[str] | None = None
        self._seen: set[Path] = set()
        self._options: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            self._read(name)

    @property
    def unconditional(self) -> list[str]:
        return self._options.get("", [])

    def defines(self, config: str) -> bool:
        return config in self._options

    def expand(self, options: Sequence[str], within: tuple[str, ...] = ()) -> Iterator[str]:
        """Puts each config's options in its place."""
        for option in options:
            config = option.removeprefix("--config=")
            if config == option:
                yield option
            elif config not in within:
                yield from self.expand(self._options.get(config, []), (*within, config))

    def repository_variables(self, options: Sequence[str]) -> dict[str, str]:
        """What repository rules see when `options` follow the files' own."""
        expanded = list(self.expand([*self.unconditional, *options]))
        # In this order: --repo_env wins wherever it stands.
        return dict(
            option.removeprefix(flag).partition("=")[::2]
            for flag in ("--action_env=", "--repo_env=")
            for option in expanded
            if option.startswith(flag)
        )

    def _read(self, name: str) -> None:
        path = self._workspace / name.removeprefix("%workspace%/")
        if path.name == RC_FILE:
            self.after_ours = []
        if path in self._seen or path.name == RC_FILE:
            return
        self._seen.add(path)
        for verb, *words in _lines(path):
            command, _, config = verb.partition(":")
            if command in ("import", "try-import") and words:
                self._read(words[0])
            elif command in _BUILD_VERBS:
                self._options[config] += _with_values_attached(words)
                if verb == "build" and self.after_ours is not None:
                    self.after_ours += _with_values_attached(words)


def written_options(workspace: Path, verbs: Sequence[str] = _BUILD_VERBS) -> list[str]:
    """The options that the last build left in the workspace's rc file."""
    lines = _lines(workspace / RC_FILE)
    return [word for verb, *words in lines if verb in verbs for word in words]


def _lines(path: Path) -> Iterator[list[str]]:
    is_readable = os.access(path, os.R_OK) and path.is_file()
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape") if is_readable else ""
    return filter(None, map(split_line, text.replace("\\\n", "").split("\n")))


def _with_values_attached(words: Iterable[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        yield f"{word}={next(rest, '')}" if word in _MAY_STAND_APART else word
