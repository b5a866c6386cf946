"""Turns Bazel's compiler commands into entries of compile_commands.json, for clangd."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

COMPILE_COMMANDS = "compile_commands.json"
# The format has no comments, so this goes in each entry's `output`, which clangd does not need.
_SIGNATURE = "written by jaxlib-builder"

# Headers such as stddef.h, which conda-forge's clangd comes without.
_CLANGS_HEADERS = "external/hermetic_clang/clangd"
_BAZELS_FOLDER = re.compile(r"^(-[\w+-]*?=?)?(external|bazel-out)/")
_OUTPUT_OPTION = re.compile(r"-MD$|-frandom-seed=|-cuid=")
_OUTPUT_OPTIONS_WITH_VALUE = ("-MF", "-o")
_NVCC_MACROS = re.compile(r"-[DUI].")

Entry = dict[str, Any]


def belongs_to_clangd(path: Path, workspace: Path) -> bool:
    """Says whether `path` is clangd's command file or index. Both hold this machine's paths."""
    return path == workspace / COMPILE_COMMANDS or path.is_relative_to(workspace / ".cache/clangd")


def own_entries(path: Path) -> list[Entry] | None:
    """Returns the entries that this tool wrote to `path`, or None if another made that file."""
    if not (path.exists() or path.is_symlink()):
        return []
    with suppress(OSError, ValueError, TypeError, KeyError):
        entries: list[Entry] = json.loads(path.read_bytes())
        if not path.is_symlink() and {each["output"] for each in entries} == {_SIGNATURE}:
            return entries
    return None


def entry_for(command: Sequence[str], workspace: Path, execution_root: Path) -> Entry:
    """Returns the entry for a compiler command that Bazel would run in `execution_root`."""
    # The execution root links only to the repositories that the last command used.
    parents = {"external": execution_root.parent.parent, "bazel-out": execution_root}

    def absolute(word: str) -> str:
        return _BAZELS_FOLDER.sub(lambda m: f"{m[1] or ''}{parents[m[2]]}/{m[2]}/", word)

    source = command[command.index("-c") + 1]
    if Path(command[0]).name == "nvcc":
        command = _nvcc_as_clang(command, source)
    words = list(_without_outputs(_expand_response_files(command, execution_root)))
    words.insert(1, f"-idirafter{_CLANGS_HEADERS}/include")
    if "-xcuda" in words or "-xhip" in words:
        # clangd reads a source once, and the host's pass sees all of it.
        words[1:1] = ("--cuda-host-only", f"-isystem{_CLANGS_HEADERS}/cuda")
    return {
        "directory": str(workspace),
        "file": str(workspace / absolute(source)),
        "arguments": list(map(absolute, words)),
        "output": _SIGNATURE,
    }


def _nvcc_as_clang(nvcc: Sequence[str], source: str) -> list[str]:
    """Rewrites an nvcc command as one for its host compiler, with options to read CUDA."""

    def values_of(option: str) -> list[str]:
        return [word.removeprefix(option) for word in nvcc if word.startswith(option)]

    toolkit = Path(nvcc[0]).parent.parent
    return [
        values_of("--compiler-bindir=")[0],
        *values_of("--compiler-options=")[:1],
        *(word for word in nvcc if word.startswith("-std=") or _NVCC_MACROS.match(word)),
        *("-xcuda", f"--cuda-path={toolkit}", "-nocudalib", "-Wno-unknown-cuda-version"),
        # As for --build_cuda_with_clang.
        *(f"-idirafter{toolkit}/stand_ins", "-D_NV_RSQRT_SPECIFIER="),
        *("-c", source),
    ]


def _expand_response_files(words: Sequence[str], folder: Path) -> Iterator[str]:
    """Replaces each `@FILE` with the options in that file."""
    for word in words:
        if word.startswith("@") and (folder / word[1:]).is_file():
            yield from _expand_response_files(shlex.split((folder / word[1:]).read_text()), folder)
        else:
            yield word


def _without_outputs(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        if word in _OUTPUT_OPTIONS_WITH_VALUE:
            next(words)
        elif not _OUTPUT_OPTION.match(word):
            yield word
