"""A flag for each setting, and the way back from flags to `Settings`."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource

from jaxlib_builder.cli.flags import as_path
from jaxlib_builder.settings.model import SETTINGS, Setting, Settings
from jaxlib_builder.settings.selectors import parse_selectors


def setting_flags(*names: str) -> list[click.Parameter]:
    """For `click.command(params=...)`: the settings named, or all of them."""
    return [_flag(SETTINGS[name]) for name in names or SETTINGS]


def read_settings(ctx: click.Context, workspace: Path) -> Settings:
    given: dict[str, Any] = {
        name: _READERS[name](value) if name in _READERS else value
        for name, value in ctx.params.items()
        if name in SETTINGS and ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    return Settings(**given, sources=dict.fromkeys(given, "flag"))


def _flag(setting: Setting) -> click.Option:
    kinds = (setting.type, *get_args(setting.type))
    traits: dict[str, Any] = {}
    if choices := [get_args(kind) for kind in kinds if get_origin(kind) is Literal]:
        traits["type"] = click.Choice(choices[0])
    elif setting.type is bool:
        traits["is_flag"] = True
    elif int in kinds:
        traits["type"] = click.IntRange(min=1)
    elif Path in kinds:
        traits["callback"] = _as_program if setting.about.metavar == "FILE" else as_path
    elif setting.default == ():
        traits["multiple"] = True
    about = setting.about
    return click.Option([f"--{setting.name}"], metavar=about.metavar, help=about.help, **traits)


def _as_program(ctx: click.Context, option: click.Parameter, text: str | None) -> Path | None:
    return as_path(ctx, option, text and (shutil.which(text) or text))


_READERS: dict[str, Callable[[Any], object]] = {
    "wheels": parse_selectors,
    "output_path": Path.resolve,
    # Scripts pass an empty option where they have none to give.
    "bazel_options": lambda options: tuple(filter(None, options)),
    "bazel_startup_options": lambda options: tuple(filter(None, options)),
}
