"""Flags as JAX spells them: `--python_version`, also with dashes or as an unambiguous prefix."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Notice
from jaxlib_builder.system.secrets import without_secrets

if TYPE_CHECKING:
    from jaxlib_builder.workspaces.kernels import KernelWorkspace

F = TypeVar("F", bound=Callable[..., object])

# A prefix matches these last, so that an abbreviation means the same here as in JAX's build.py.
_LAST_TO_MATCH = ("--cuda_path", "--disk_", "--jobs", "--offline", "--pr", "--wheel_")
_OUTPUT_FLAGS = {
    "--json": "Print one JSON object.",
    "--verbose": "Show commands, their output, and tracebacks.",
}
_ONLY_IN_FULL = "--config"
_VALUE_IS_OPTIONAL = ("--prebuilt_xla", "--use_clang")
# Shells complete this type as a path. click checks nothing: each command reports a bad one itself.
ANY_PATH = click.Path(path_type=Path, readable=False)


def as_path(ctx: click.Context, option: click.Parameter, text: str | None) -> Path | None:
    """Makes a flag's path absolute. Symlinks stay, since a program may act on its own name."""
    if text == "":
        raise click.UsageError(f"{option.opts[0]} is empty.", ctx)
    # A shell leaves the ~ in --flag=~/folder alone.
    return None if text is None else Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


workspace_option = click.option(
    "--workspace",
    callback=as_path,
    default=".",
    metavar="DIR",
    help="The workspace. Default: the one around the current folder.",
)


def wheel_folder_option(help: str, default: str | None = None) -> Callable[[F], F]:
    names = ("--output_path", "--dest_dir", "-d")
    return click.option(*names, metavar="DIR", default=default, callback=as_path, help=help)


force_option = click.option(
    "--force", is_flag=True, help="Replace a file of the same name that has other contents."
)


def find_kernel_workspace(start: Path, command: str, advice: str) -> "KernelWorkspace":
    """Returns the workspace around `start`, for a command that cannot work in a JAX checkout."""
    from jaxlib_builder.workspaces import find_workspace, kernels

    found = find_workspace(start)
    if not isinstance(found, kernels.KernelWorkspace):
        message = f"`{command}` is for kernel workspaces, and {found.root} is a JAX checkout."
        raise RefusedError(message, advice)
    return found


def with_default_command(name: str, args: list[str], ctx: click.Context) -> list[str]:
    """Puts the command `name` before a group's arguments if they name no command."""
    own_flags = [flag for option in ctx.command.get_params(ctx) for flag in option.opts]
    is_bare = not args and not ctx.resilient_parsing
    if is_bare or (args and args[0].startswith("-") and args[0] not in own_flags):
        return [name, *args]
    return args


class JaxStyleCommand(click.Command):
    """A command that takes its flags with dashes, with underscores or abbreviated."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = list(self._normalized(ctx, args))
        # Known before parsing, so that a mistake in another flag is reported in the right form.
        output = ctx.ensure_object(Output)
        flags = args[: args.index("--")] if "--" in args else args
        output.as_json, output.verbose = "--json" in flags, "--verbose" in flags
        for warning in (
            () if ctx.resilient_parsing else _warnings_of_repeats(flags, self._options(ctx))
        ):
            with output.progress() as emit:
                emit(Notice(warning, is_warning=True))
        return super().parse_args(ctx, args)

    def _options(self, ctx: click.Context) -> dict[str, click.Option]:
        return {
            name: parameter
            for parameter in self.get_params(ctx)
            if isinstance(parameter, click.Option)
            for name in parameter.opts
        }

    def _normalized(self, ctx: click.Context, args: list[str]) -> Iterator[str]:
        """Yields the arguments with each flag's name in full, and its value joined by `=`."""
        options, words = self._options(ctx), args[::-1]
        while words:
            word = words.pop()
            typed, equals, value = word.partition("=")
            if word == "--":
                yield from (word, *reversed(words))
                return
            if not typed.startswith("--") or typed == "--":
                yield word
                continue
            underscored = "--" + typed[2:].replace("-", "_")
            has_value = bool(equals or (words and not words[-1].startswith("-")))
            names = _flags_matching(underscored, list(options), has_value)
            if len(names) > 1 and not ctx.resilient_parsing:
                raise click.UsageError(f"{typed} could be {' or '.join(names)}.", ctx)
            if names and (opposites := options[names[0]].secondary_opts) and equals:
                from jaxlib_builder.settings.values import as_switch

                if (is_on := as_switch(value)) is None:
                    raise click.UsageError(f"{names[0]} takes true or false, not {value!r}.", ctx)
                yield names[0] if is_on else opposites[0]
                continue
            if names and not equals and not options[names[0]].is_flag:
                if names[0] in _VALUE_IS_OPTIONAL and not has_value:
                    equals, value = "=", "true"
                elif words:
                    # The next word is this flag's value, even if it looks like a flag.
                    equals, value = "=", words.pop()
            yield f"{names[0] if names else underscored}{equals}{value}"


class ReportingCommand(JaxStyleCommand):
    """A command that also takes --json and --verbose, which go straight to the Output."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for flag, help in _OUTPUT_FLAGS.items():
            self.params.append(click.Option([flag], is_flag=True, expose_value=False, help=help))


def _warnings_of_repeats(args: list[str], options: Mapping[str, click.Option]) -> Iterator[str]:
    """Yields a warning for each one-value flag that got several. As in build.py, the last wins."""
    given: dict[click.Option, list[str]] = {}
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        if (option := options.get(name)) and not (option.is_flag or option.multiple):
            given.setdefault(option, []).append(value if equals else next(words, ""))
    for option, (*earlier, last) in given.items():
        if dropped := [repr(without_secrets(v)) for v in dict.fromkeys(earlier) if v != last]:
            yield (
                f"{option.opts[0]} takes one value: using {without_secrets(last)!r}, "
                f"and dropping {', '.join(dropped)}."
            )


def _flags_matching(prefix: str, names: list[str], has_value: bool) -> list[str]:
    # To JAX's build.py, --config alone is short for --configure_only.
    if prefix in names and (has_value or prefix != _ONLY_IN_FULL):
        return [prefix]
    matches = [name for name in names if name.startswith(prefix) and name != _ONLY_IN_FULL]
    return [name for name in matches if not name.startswith(_LAST_TO_MATCH)] or matches
