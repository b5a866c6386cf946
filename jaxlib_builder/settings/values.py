"""Turns what a user wrote, as a flag, a variable or in a file, into a setting's value."""

import os
import re
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple, get_args, get_origin

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.model import PUBLISHED, Form, Setting
from jaxlib_builder.settings.quotes import without_shell_quotes
from jaxlib_builder.settings.selectors import parse_selectors
from jaxlib_builder.targets.lists import split_list
from jaxlib_builder.targets.python import Python

Kind = Literal["switch", "choice", "count", "list", "repeated", "path", "text"]

_KINDS: dict[Form, Kind] = {
    **dict.fromkeys((Form.WHEELS, Form.PYTHONS, Form.ACCELERATORS, Form.WORDS), "list"),
    **dict.fromkeys((Form.FOLDER, Form.OUTPUT_FOLDER, Form.FOLDER_OR_OFF, Form.PROGRAM), "path"),
    Form.FOLDER_OR_SWITCH: "path",
    Form.SCOPED_PROGRAM: "text",
}
_SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_CUDA_ACCELERATOR = re.compile(r"\bcu(?:da)?[-_]?(?=1[0-9]\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Decimal:
    """An unquoted number with a point, as it was typed."""

    text: str


class Origin(NamedTuple):
    """Where a value was written. `label` names it in messages; paths start from `folder`."""

    label: str
    folder: Path

    def refuse(self, fault: str, advice: str) -> RefusedError:
        return RefusedError(f"{self.label} {fault}.", advice)


def kind_of(setting: Setting) -> Kind:
    """Returns the shape of a setting's value, as flags, variables and the schema need it."""
    if setting.form:
        return _KINDS[setting.form]
    if setting.type is bool:
        return "switch"
    if choices_of(setting):
        return "choice"
    if int in get_args(setting.type):
        return "count"
    return "repeated" if get_origin(setting.type) is tuple else "text"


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
    if setting.name in ("bazel_options", "bazel_startup_options"):
        texts = list(map(without_shell_quotes, texts))
    if kind == "repeated":
        return tuple(filter(None, texts))
    text = ",".join(filter(None, texts))
    if setting.form:
        return _read_form(setting.form, text, origin)
    return _read_plain(setting, text, origin) if text or setting.default is not None else None


def _read_form(form: Form, text: str, origin: Origin) -> object:
    """Reads a list or a path. A word that is not recognised stays, for an error to quote."""
    match form:
        case Form.WHEELS:
            return parse_selectors(text)
        case Form.PYTHONS:
            return ",".join(dict.fromkeys(map(Python.parse, split_list(text)))) or text
        case Form.FOLDER_OR_OFF | Form.FOLDER_OR_SWITCH:
            switch = as_switch(text or "off") if form is Form.FOLDER_OR_SWITCH else None
            folder = text and str(_as_path(text, origin.folder))
            return {True: PUBLISHED, False: None, None: folder}[switch]
        case Form.OUTPUT_FOLDER if not text:
            raise origin.refuse(
                "is empty", "Name a folder, or leave it out for dist in the workspace."
            )
        case Form.OUTPUT_FOLDER:
            return _as_path(text, origin.folder).resolve()
        case Form.FOLDER | Form.PROGRAM if text:
            return _as_path(text, origin.folder, is_program=form is Form.PROGRAM)
        case Form.ACCELERATORS:
            text = _CUDA_ACCELERATOR.sub("cuda", text)
        case Form.SCOPED_PROGRAM:
            scope, equals, program = text.rpartition("=")
            # Bazel itself looks up a bare name, and expands %workspace%.
            if "/" in program and not program.startswith("%"):
                text = f"{scope}{equals}{_as_path(program, origin.folder)}"
    return text or None


def _read_plain(setting: Setting, text: str, origin: Origin) -> object:
    match kind_of(setting):
        case "switch":
            if (switch := as_switch(text)) is None:
                raise origin.refuse(f"is {text!r}", "It takes true or false.")
            return switch
        case "choice":
            if (choice := text.strip().lower()) not in choices_of(setting):
                raise origin.refuse(f"is {text!r}", f"It takes {', '.join(choices_of(setting))}.")
            return choice
        case "count":
            if not re.fullmatch(r"\s*0*[1-9][0-9]{0,8}\s*", text):
                raise origin.refuse(f"is {text!r}", "It takes a whole number, 1 or more.")
            return int(text)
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
    """Returns an absolute path with its symlinks kept, since a program may act on its name."""
    if is_program and "/" not in text and (found := shutil.which(text)):
        return Path(found).absolute()
    # Unlike Path.expanduser, this leaves the name of an unknown user alone.
    return folder / os.path.expanduser(text)  # noqa: PTH111
