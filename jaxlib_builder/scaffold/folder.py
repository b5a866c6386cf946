"""Reads and writes a user's files so that no byte, link or permission is lost."""

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.system.files import make_folders, replacing

_BYTE_ORDER_MARK = "\ufeff"


def text_of(folder: Path, name: str) -> str | None:
    """None if there is no such file. Refuses if none could be written there."""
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
    """`edit` sees no byte order mark and no Windows line ends. The result has them again."""
    mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    newline = "\r\n" if 0 < text.count("\n") == text.count("\r\n") else "\n"
    return mark + edit(text.removeprefix(mark).replace(newline, "\n")).replace("\n", newline)


def with_paragraph(text: str, paragraph: str) -> str:
    """`text` as it stands, then an empty line, then `paragraph`."""
    if not text or text.endswith("\n\n"):
        return text + paragraph
    return text + ("\n" if text.endswith("\n") else "\n\n") + paragraph


def write_all(folder: Path, files: Mapping[str, str]) -> None:
    """If one file cannot be written, the others are put back as they were."""
    try:
        with ExitStack() as undo:
            for name, text in files.items():
                path = (folder / name).resolve()
                make_folders(path.parent, undo)
                if path.exists():
                    before = path.read_bytes()
                    _write(path, text.encode(errors="surrogateescape"))
                    undo.callback(_write, path, before)
                else:
                    undo.callback(path.unlink, missing_ok=True)
                    _write(path, text.encode(errors="surrogateescape"))
            undo.pop_all()
    except OSError as error:
        raise BuilderError(
            f"Cannot write {error.filename or folder}: {error.strerror}.",
            "Nothing was changed. Mend that, or choose another folder.",
        ) from error


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
        if path.exists():
            os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
