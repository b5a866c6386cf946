"""Reads, extends and writes a user's files so that no byte, link or permission is lost."""

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.project.listing import matcher
from jaxlib_builder.system.files import atomic_write, make_folders

_BYTE_ORDER_MARK = "\ufeff"

LINE_FILES = (".bazelignore", ".bazelrc", ".gitignore")

# A pattern such as `.*` or `*.lock` would keep these from git, and so from a clone and the sdist.
_TRACKED = (
    *(".bazelignore", ".bazelrc", ".bazelversion"),
    *("BUILD.bazel", "WORKSPACE", "jaxlib-builder.lock"),
)


def text_of(folder: Path, name: str) -> str | None:
    """Returns a file's text, or None if it is absent. Refuses a path where none can be written."""
    path = folder / name
    advice = "Choose another folder, or move what is in the way."
    if path.is_file():
        return path.read_bytes().decode(errors="surrogateescape")
    if os.path.lexists(path):
        raise RefusedError(f"{path} is not a file.", advice)
    for parent in path.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise RefusedError(f"{parent} is not a folder.", advice)
    return None


def edited(text: str, edit: Callable[[str], str]) -> str:
    """Applies `edit` to the text without its byte order mark and CRLFs, then restores those."""
    mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    newline = "\r\n" if 0 < text.count("\n") == text.count("\r\n") else "\n"
    return mark + edit(text.removeprefix(mark).replace(newline, "\n")).replace("\n", newline)


def with_paragraph(text: str, paragraph: str) -> str:
    """Appends `paragraph` to `text`, after an empty line."""
    if not text or text.endswith("\n\n"):
        return text + paragraph
    return text + ("\n" if text.endswith("\n") else "\n\n") + paragraph


def write_all(folder: Path, files: Mapping[str, str]) -> None:
    """Writes the files. If one cannot be written, the others are put back as they were."""
    try:
        with ExitStack() as undo:
            for name, text in files.items():
                path = (folder / name).resolve()
                make_folders(path.parent, undo)
                content = text.encode(errors="surrogateescape")
                if path.exists():
                    before = path.read_bytes()
                    _write(path, content)
                    undo.callback(_write, path, before)
                else:
                    undo.callback(path.unlink, missing_ok=True)
                    _write(path, content)
            undo.pop_all()
    except OSError as error:
        raise BuilderError(
            f"Cannot write {error.filename or folder}: {error.strerror}.",
            "Nothing was changed. Mend that, or choose another folder.",
        ) from error


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
        if path.exists():
            os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))


def with_missing_lines(name: str, present: str | None, wanted: str) -> str:
    """Returns a file such as .gitignore with the `wanted` lines that its `present` text lacks."""
    if present is None:
        return wanted

    def extend(text: str) -> str:
        lines = text.splitlines()
        if name == ".gitignore":
            missing = _missing_patterns(lines, wanted.splitlines())
        else:
            missing = _missing_lines(lines, wanted.splitlines())
        return with_paragraph(text, "\n".join(missing) + "\n") if missing else text

    return edited(present, extend)


def _missing_lines(lines: list[str], wanted: list[str]) -> list[str]:
    present = {" ".join(line.split()).rstrip("/") for line in lines}
    missing = [line for line in wanted if line not in present]
    return [] if all(line.startswith("#") for line in missing) else missing


def _missing_patterns(lines: list[str], wanted: list[str]) -> list[str]:
    is_ignored = matcher(lines)
    missing = [line for line in wanted if line not in lines and not is_ignored(line.lstrip("/"))]
    return missing + [f"!/{name}" for name in _TRACKED if is_ignored(name)]
