"""A flag for each setting, and the way back from flags to `Settings`."""

import os
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.events import Notice
from jaxlib_builder.settings import selectors
from jaxlib_builder.settings.layers import KNOWN
from jaxlib_builder.settings.model import SETTINGS, Form, Setting, Settings
from jaxlib_builder.settings.sources import Sources, misspelt_variables
from jaxlib_builder.settings.values import choices_of, kind_of

_PROFILE = f"{__name__}.profile"


def setting_flags(*names: str) -> list[click.Parameter]:
    """Returns flags for the settings named, or for all of them, and --profile."""
    profile = click.Option(
        ["--profile"],
        metavar="NAME",
        help="Apply [profiles.NAME] of the settings file.",
        expose_value=False,
        callback=_keep_profile,
    )
    return [*(_flag(KNOWN[name]) for name in names or SETTINGS), profile]


def read_settings(ctx: click.Context, workspace: Path | None) -> Settings:
    """Returns a command's settings. With no workspace, only flags and variables count."""
    return read_sources(ctx, workspace).settings()


def read_sources(ctx: click.Context, workspace: Path | None) -> Sources:
    flags = {
        name: value
        for name, value in ctx.params.items()
        if name in KNOWN and ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    if ctx.meta.get(_PROFILE) is not None:
        flags["profile"] = ctx.meta[_PROFILE]
    for warning in misspelt_variables(os.environ):
        with ctx.ensure_object(Output).progress() as emit:
            emit(Notice(warning, is_warning=True))
    return Sources.read(workspace, flags, os.environ)


def _keep_profile(ctx: click.Context, _: click.Parameter, name: str | None) -> None:
    ctx.meta[_PROFILE] = name


class _Switch(click.Option):
    """A flag whose opposite, which undoes a file's `true`, is left out of the help."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self.opts[0], self.help or ""


def _flag(setting: Setting) -> click.Option:
    name, about = setting.name, setting.about
    traits: dict[str, Any] = {"multiple": kind_of(setting) in ("list", "repeated")}
    match kind_of(setting):
        case "switch":
            opposite = name.removeprefix("no_") if name.startswith("no_") else f"no_{name}"
            return _Switch([f"--{name}/--{opposite}"], help=about.full_help)
        case "choice":
            traits["type"] = click.Choice(choices_of(setting), case_sensitive=False)
        case "path":
            shell_type = "file" if setting.form is Form.PROGRAM else "dir"
            traits["shell_complete"] = lambda _, __, typed: [CompletionItem(typed, shell_type)]
        case "list" if setting.form is Form.WHEELS:
            traits["shell_complete"] = lambda _, __, typed: _complete_wheels(typed)
    return click.Option([f"--{name}"], metavar=about.metavar, help=about.full_help, **traits)


def _complete_wheels(typed: str) -> list[str]:
    before, comma, last = typed.rpartition(",")
    names = (selectors.JAXLIB, selectors.CUDA_PLUGIN, selectors.ROCM_PLUGIN)
    return [
        before + comma + n for n in (*names, *selectors.JAX_CHECKOUT_ONLY) if n.startswith(last)
    ]
