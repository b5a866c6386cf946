"""Turns what a user wrote, as a flag, a variable or in a file, into a setting's value."""

import os
import re
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, get_args, get_origin

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.model import Setting
from jaxlib_builder.settings.selectors import parse_selectors
from jaxlib_builder.targets.lists import split_list
from jaxlib_builder.targets.python import Python

Kind = Literal["switch", "choice", "count", "list", "repeated", "path", "text"]

_SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_CUDA_ACCELERATOR = re.compile(r"\bcu(?:da)?[-_]?(?=1[0-9]\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Decimal:
    """An unquoted number with a point, as it was typed."""

    text: str


@dataclass(frozen=True)
class Origin:
    """`label` names the value in a message, and relative paths start from `folder`."""

    label: str
    folder: Path

    def refuse(self, fault: str, advice: str) -> RefusedError:
        return RefusedError(f"{self.label} {fault}.", advice)


def kind_of(setting: Setting) -> Kind:
    types = (setting.type, *get_args(setting.type))
    if setting.type is bool:
        return "switch"
    if choices_of(setting):
        return "choice"
    if int in types:
        return "count"
    if setting.about.metavar in ("LIST", "A,B"):
        return "list"
    if get_origin(setting.type) is tuple:
        return "repeated"
    return "path" if setting.about.metavar in ("DIR", "FILE") else "text"


def choices_of(setting: Setting) -> tuple[str, ...]:
    types = (setting.type, *get_args(setting.type))
    return next((get_args(each) for each in types if get_origin(each) is Literal), ())


def as_switch(text: str) -> bool | None:
    return _SWITCHES.get(text.strip().lower())


def read_value(setting: Setting, written: object, origin: Origin) -> object:
    kind = kind_of(setting)
    is_many = isinstance(written, list | tuple)
    if is_many and kind not in ("list", "repeated"):
        raise origin.refuse("is a list", "It takes one value.")
    items = written if isinstance(written, list | tuple) else [written]
    texts = [_as_text(item, origin) for item in items]
    if kind == "repeated":
        return tuple(filter(None, texts))
    text = _in_usual_spelling(setting, ",".join(filter(None, texts)))
    if setting.name == "wheels":
        return parse_selectors(text)
    if not text and setting.name == "output_path":
        raise origin.refuse("is empty", "Name a folder, or leave it out for dist in the workspace.")
    if not text and setting.default is None:
        # An empty disk cache is none at all, and an empty Python is for the planner to refuse.
        return "" if setting.name in ("disk_cache", "python_version") else None
    return _read_text(setting, text, origin)


def _in_usual_spelling(setting: Setting, text: str) -> str:
    """Text that is not recognised stays as it is, so that the error can quote it."""
    if setting.name == "python_version":
        return ",".join(dict.fromkeys(map(Python.parse, split_list(text)))) or text
    if setting.name == "accelerators":
        return _CUDA_ACCELERATOR.sub("cuda", text)
    choice = text.strip().lower()
    return choice if choice in choices_of(setting) else text


def _read_text(setting: Setting, text: str, origin: Origin) -> object:
    match kind_of(setting):
        case "switch":
            if (switch := as_switch(text)) is None:
                raise origin.refuse(f"is {text!r}", "It takes true or false.")
            return switch
        case "choice" if text not in choices_of(setting):
            raise origin.refuse(f"is {text!r}", f"It takes {', '.join(choices_of(setting))}.")
        case "count":
            if not re.fullmatch(r"\s*0*[1-9][0-9]{0,8}\s*", text):
                raise origin.refuse(f"is {text!r}", "It takes a whole number, 1 or more.")
            return int(text)
        case "path":
            path = _as_path(text, origin.folder, is_program=setting.about.metavar == "FILE")
            path = path.resolve() if setting.name == "output_path" else path
            return path if Path in get_args(setting.type) else str(path)
        case "text" if setting.name == "credential_helper":
            scope, equals, program = text.rpartition("=")
            # Bazel itself looks up a bare name, and expands %workspace%.
            if "/" in program and not program.startswith("%"):
                return f"{scope}{equals}{_as_path(program, origin.folder)}"
    return text


def _as_text(item: object, origin: Origin) -> str:
    match item:
        case str() if "\0" in item:
            raise origin.refuse("holds a NUL character", "Remove it.")
        case str():
            return item
        case int():
            return str(item).lower()
        case Decimal(text) if str(float(text)) != text:
            raise origin.refuse(
                f"has the unquoted {text}, which TOML reads as the number {float(text)}",
                f'Put it in quotes: "{text}".',
            )
        case Decimal(text):
            return text
        case date() if type(item) is date:
            return item.isoformat()
        case dict():
            found = "a table"
        case list():
            found = "a list inside a list"
        case _:
            found = "a time"
    raise origin.refuse(f"is {found}", "Write its value as text, in quotes.")


def _as_path(text: str, folder: Path, *, is_program: bool = False) -> Path:
    """Keeps symlinks, since a program may act on the name that it is called by."""
    if is_program and "/" not in text and (found := shutil.which(text)):
        return Path(found).absolute()
    # Unlike Path.expanduser, this leaves the name of an unknown user alone.
    return folder / os.path.expanduser(text)  # noqa: PTH111
