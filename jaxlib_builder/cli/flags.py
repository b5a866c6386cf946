"""Flags as JAX spells them: `--python_version`, also with dashes or as an unambiguous prefix."""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from jaxlib_builder.cli.output import Output


def as_path(ctx: click.Context, option: click.Parameter, text: str | None) -> Path | None:
    """Keeps symlinks, since a program may act on the name that it is called by."""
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


class JaxStyleCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = list(self._spelled_out(ctx, args))
        # Known before parsing, so that a mistake in another flag is reported in the right form.
        output = ctx.ensure_object(Output)
        output.as_json, output.verbose = "--json" in args, "--verbose" in args
        return super().parse_args(ctx, args)

    def _spelled_out(self, ctx: click.Context, args: list[str]) -> Iterator[str]:
        options = {
            name: parameter
            for parameter in self.get_params(ctx)
            if isinstance(parameter, click.Option)
            for name in parameter.opts
        }
        words = iter(args)
        for word in words:
            typed, equals, value = word.partition("=")
            if not typed.startswith("--") or typed == "--":
                yield word
                continue
            prefix = "--" + typed[2:].replace("-", "_")
            names = [prefix] if prefix in options else [n for n in options if n.startswith(prefix)]
            if len(names) > 1:
                raise click.UsageError(f"{typed} could be {' or '.join(names)}.", ctx)
            if names and not equals and not options[names[0]].is_flag:
                # The next word is this flag's value, even if it looks like a flag.
                following = next(words, None)
                equals, value = ("", "") if following is None else ("=", following)
            yield f"{names[0] if names else typed}{equals}{value}"
