"""`jaxlib-builder completion`."""

import click
from click import shell_completion
from click.shell_completion import CompletionItem

from jaxlib_builder.cli.flags import JaxStyleCommand

_SHELLS = ("bash", "zsh", "fish")


@shell_completion.add_completion_class
class _Bash(shell_completion.BashComplete):
    def get_completion_args(self) -> tuple[list[str], str]:
        # Bash hands over --flag=value as three words.
        words, incomplete = super().get_completion_args()
        return [word for word in words if word != "="], incomplete


class _ReplacesWholeWords(shell_completion.ShellComplete):
    """Completion for shells that replace all of --flag=value, so each answer repeats the flag."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        flag, equals, _ = incomplete.partition("=")
        start = flag + equals if equals and flag.startswith("--") else ""
        items = super().get_completions(["build"] if start and not args else args, incomplete)
        return [CompletionItem(start + item.value, item.type, item.help) for item in items]


@shell_completion.add_completion_class
class _Zsh(_ReplacesWholeWords, shell_completion.ZshComplete):
    pass


@shell_completion.add_completion_class
class _Fish(_ReplacesWholeWords, shell_completion.FishComplete):
    # A list of wheels has commas of its own.
    source_template = shell_completion.FishComplete.source_template.replace(
        'string split ","', 'string split --max 1 ","'
    )


@click.command(cls=JaxStyleCommand)
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that teaches a shell to complete commands and flags."""
    completer = shell_completion.get_completion_class(shell)
    assert completer is not None
    root = ctx.find_root().command
    click.echo(completer(root, {}, "jaxlib-builder", "_JAXLIB_BUILDER_COMPLETE").source())
