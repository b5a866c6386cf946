"""Writes what docs/ derives from the code: the settings' table and schema, and each command."""

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from jaxlib_builder.cli import jaxlib_builder
from jaxlib_builder.settings.layers import KNOWN
from jaxlib_builder.settings.model import Setting
from jaxlib_builder.settings.schema import json_schema
from jaxlib_builder.settings.values import choices_of, kind_of

DOCS = Path(__file__).resolve().parent.parent / "docs"
REFERENCE = DOCS / "reference"
MARKER = "<!-- ci/update_docs.py writes the rest of this page. -->\n"
# A command that takes most of the settings refers to their table, and names the exceptions.
MOST = len(KNOWN) // 2


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield ""
    for row in (header, ["---"] * len(header), *rows):
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"


def code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def setting_row(setting: Setting) -> list[str]:
    kind, default = kind_of(setting), setting.default
    value = code(choices_of(setting)) if kind == "choice" else kind
    if default:
        value += f"; default {code(default if isinstance(default, tuple) else [str(default)])}"
    return [f"`{setting.name}`", value, setting.about.full_help]


def command_lines(ctx: click.Context) -> Iterator[str]:
    command = ctx.command
    if ctx.parent:
        usage = " ".join([ctx.command_path, *command.collect_usage_pieces(ctx)])
        yield from ("", f"## {ctx.command_path.partition(' ')[2]}", "", f"`{usage}`", "")
        yield from inspect.cleandoc(command.help or "").replace("\b\n", "").splitlines()
        yield from flag_lines(ctx)
    if isinstance(command, click.Group):
        for name in command.list_commands(ctx):
            if child := command.get_command(ctx, name):
                yield from command_lines(click.Context(child, ctx, info_name=name))


def flag_lines(ctx: click.Context) -> Iterator[str]:
    flags = [flag for flag in ctx.command.params if isinstance(flag, click.Option)]
    if len(settings := {flag.name for flag in flags} & set(KNOWN)) > MOST:
        flags = [flag for flag in flags if flag.name not in settings]
        others = code(name for name in KNOWN if name not in settings)
        yield from ("", f"Takes each [setting](settings.md#reference) as a flag, except {others}.")
    if records := [record for flag in flags if (record := flag.get_help_record(ctx))]:
        yield from table(("Flag", "Meaning"), ((f"`{flag}`", help) for flag, help in records))


def below_marker(path: Path, lines: Iterable[str]) -> str:
    return path.read_text().partition(MARKER)[0] + MARKER + "".join(f"{line}\n" for line in lines)


def pages() -> dict[Path, str]:
    settings = table(("Setting", "Value", "Meaning"), map(setting_row, KNOWN.values()))
    commands = command_lines(click.Context(jaxlib_builder, info_name="jaxlib-builder"))
    return {
        REFERENCE / "settings.md": below_marker(REFERENCE / "settings.md", settings),
        REFERENCE / "commands.md": below_marker(REFERENCE / "commands.md", commands),
        DOCS / "settings.schema.json": json.dumps(json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
