"""Reads Bazel's rc files: which configs they define, and what a list of options comes to."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from jaxlib_builder.bazel.options import RC_FILE, OptionSet

_WORD = re.compile(r"""#.*|(?:\\.|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[^\s"'#\\])+""", re.ASCII)
_PIECE = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1?|\\.""")
# The weakest first: a `build` line beats a `common` line wherever the two stand.
_BUILD_VERBS = ("always", "common", "build")
_PLATFORM_CONFIGS = {"linux": "linux", "darwin": "macos", "win32": "windows"}
_TAKES_NEXT_WORD = re.compile(
    r"--(action_env|config|define|override_module|override_repository|repo_env"
    r"|\w*(execution_log|build_event|rules_log)_\w*file)"
)


def split_line(line: str) -> list[str]:
    """Splits a line of an rc file into words, without their quotes and without any comment."""

    def unquote(piece: re.Match[str]) -> str:
        return re.sub(r"\\(.)", r"\1", piece[2] if piece[1] else piece[0])

    return [_PIECE.sub(unquote, word) for word in _WORD.findall(line) if word[0] != "#"]


class RcFiles:
    """The options that `bazel build` gets from some rc files and those that they import.

    The file that jaxlib-builder writes is never read, since it is the last build's. Where it is
    imported, `ours` stands in for it. A file for which `skips` is true is not read either.
    """

    def __init__(
        self,
        workspace: Path,
        *names: str,
        ours: OptionSet | None = None,
        skips: Callable[[Path], bool] = lambda _: False,
    ) -> None:
        self._workspace, self._ours, self._skips = workspace, ours or OptionSet(), skips
        self.imports_ours = False
        self.paths: list[Path] = []
        self._options: defaultdict[str, defaultdict[str, list[str]]]
        self._options = defaultdict(lambda: defaultdict(list))
        for name in names:
            self._read(name)

    def defines(self, config: str) -> bool:
        return config in self._options

    def expand(self, options: Sequence[str], within: tuple[str, ...] = ()) -> Iterator[str]:
        """Replaces each `--config` with the options that it stands for."""
        for option in options:
            if (config := _config_named_by(option)) is None:
                yield option
            elif config not in within:
                yield from self.expand(self._options_of(config), (*within, config))

    def in_effect(self, options: Sequence[str] = ()) -> list[str]:
        """Returns the files' options and then `options`, with every config expanded."""
        return list(self.expand([*self._options_of(""), *options]))

    def configs_in_effect(self, options: Sequence[str] = ()) -> set[str]:
        """Returns the names of the configs that a command uses, defined in these files or not."""
        names, waiting = set(), [*self._options_of(""), *options]
        while waiting:
            if (config := _config_named_by(waiting.pop())) and config not in names:
                names.add(config)
                waiting += self._options_of(config)
        return names

    def repository_variables(self, options: Sequence[str] = ()) -> dict[str, str]:
        """Returns the environment variables that the options give to repository rules."""
        expanded = self.in_effect(options)
        # In this order: --repo_env wins wherever it stands.
        return dict(
            option.removeprefix(flag).partition("=")[::2]
            for flag in ("--action_env=", "--repo_env=")
            for option in expanded
            if option.startswith(flag)
        )

    def _options_of(self, config: str) -> list[str]:
        by_verb = self._options.get(config)
        return [option for verb in _BUILD_VERBS for option in by_verb[verb]] if by_verb else []

    def _read(self, name: str, within: tuple[Path, ...] = ()) -> None:
        path = Path(os.path.realpath(self._workspace / name.removeprefix("%workspace%/")))
        if path in within:
            return
        is_ours = path == Path(os.path.realpath(self._workspace / RC_FILE))
        self.imports_ours |= is_ours
        if not is_ours and self._skips(path):
            return
        if not is_ours:
            self.paths.append(path)
        for verb, *words in _lines(self._ours.as_rc_file() if is_ours else _text_of(path)):
            command, _, config = verb.partition(":")
            if command in ("import", "try-import") and words:
                self._read(words[0], (*within, path))
            elif command in _BUILD_VERBS:
                self._options[config][command] += _with_values_attached(words)


def written_options(workspace: Path, verbs: Sequence[str] = _BUILD_VERBS) -> list[str]:
    """Returns the options that the last build left in the workspace's rc file."""
    lines = _lines(_text_of(workspace / RC_FILE))
    return [word for verb, *words in lines if verb in verbs for word in words]


def _text_of(path: Path) -> str:
    is_readable = os.access(path, os.R_OK) and path.is_file()
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape") if is_readable else ""


@lru_cache  # One build reads the same files several times.
def _lines(text: str) -> Sequence[Sequence[str]]:
    return tuple(filter(None, map(split_line, text.replace("\\\n", "").split("\n"))))


def _config_named_by(option: str) -> str | None:
    if option in ("--enable_platform_specific_config", "--enable_platform_specific_config=true"):
        return _PLATFORM_CONFIGS.get(sys.platform)
    return option.removeprefix("--config=") if option.startswith("--config=") else None


def _with_values_attached(words: Iterable[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        yield f"{word}={next(rest, '')}" if _TAKES_NEXT_WORD.fullmatch(word) else word
