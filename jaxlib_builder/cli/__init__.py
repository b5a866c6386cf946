"""The command line. It alone prints, and it turns every failure into a message and a status."""

import gc
import importlib
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click
from click.shell_completion import CompletionItem

from jaxlib_builder import __version__
from jaxlib_builder.cli.flags import with_default_command
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.errors import BuilderError, InterruptedRunError, RefusedError, did_you_mean

# Each command is in the module of its name, which is imported only when it is used.
_COMMANDS = (
    *("build", "test", "compile_commands", "doctor", "explain", "bazel", "requirements_update"),
    *("toolchains", "verify", "inspect", "pack", "retag", "init", "release", "completion"),
)


class _Commands(click.Group):
    """The top-level group. It imports a command only when that is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_")
        return _command(name) if name in _COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = [*args[1:], "--help"]
        return super().parse_args(ctx, with_default_command("build", args, ctx))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            raise _no_such_command(args[0])
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        of_build = _command("build").shell_complete(ctx, incomplete)
        items = (*of_build, *super().shell_complete(ctx, incomplete))
        return list({item.value: item for item in items}.values())

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wraps each summary, where click would cut it short."""
        with formatter.section("Commands"):
            formatter.write_dl([(n, _command(n).get_short_help_str(limit=200)) for n in _COMMANDS])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Options of build"):
            flags = _command("build").params
            formatter.write_dl([row for flag in flags if (row := flag.get_help_record(ctx))])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            raise InterruptedRunError from interrupt


def _command(name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"{__name__}.commands.{name}"), name)
    return command


def _no_such_command(word: str) -> RefusedError:
    advice = "See `jaxlib-builder --help`."
    if word.startswith("jax"):
        advice = f"To build wheels, pass --wheels={word}."
    hint = did_you_mean(word, _COMMANDS)
    return RefusedError(f"There is no command named {word!r}.{hint}", advice)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def jaxlib_builder() -> None:
    """Builds jaxlib, its plugins and kernel wheels together, under one set of Bazel options.

    With no command, the command is `build`.
    """


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit status."""
    output = Output(as_json="--json" in arguments)
    try:
        status = jaxlib_builder.main(arguments, "jaxlib-builder", standalone_mode=False, obj=output)
    except Exception as error:
        failure = _as_builder_error(error)
        output.fail(failure)
        return failure.exit_status
    return int(status or 0)


def main() -> NoReturn:
    # Stopping by SIGTERM then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if "_JAXLIB_BUILDER_COMPLETE" in os.environ:
        _command("completion")  # Importing it mends click's completion for Bash.
    # Searching the modules for garbage, as they load and again on exit, would slow a no-op build.
    gc.set_threshold(100_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _as_builder_error(error: Exception) -> BuilderError:
    match error:
        case BuilderError():
            return error
        case click.Abort():
            return InterruptedRunError()
        case click.UsageError():
            command = error.ctx.command_path if error.ctx else "jaxlib-builder"
            message, advice = error.format_message(), f"See `{command} --help`."
            if late := re.search(rf"extra arguments? \(({'|'.join(_COMMANDS)})\b", message):
                advice = f"Put the command first, as in `jaxlib-builder {late[1]} FLAGS`."
            return RefusedError(message, advice)
        case OSError():
            return BuilderError(str(error), "Check the path's permissions and the free disk space.")
        case _:
            return BuilderError(
                f"Unexpected {type(error).__name__}: {error}",
                "This is a fault in jaxlib-builder. Run with --verbose for a traceback to report.",
            )
