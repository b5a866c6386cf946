"""`jaxlib-builder completion`."""

import click
from click import shell_completion

from jaxlib_builder.cli.flags import JaxStyleCommand

_SHELLS = ("bash", "zsh", "fish")


@shell_completion.add_completion_class
class _Bash(shell_completion.BashComplete):
    def get_completion_args(self) -> tuple[list[str], str]:
        # Bash hands over --flag=value as three words.
        words, incomplete = super().get_completion_args()
        return [word for word in words if word != "="], incomplete


@click.command(cls=JaxStyleCommand)
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that teaches a shell to complete commands and flags."""
    completer = shell_completion.get_completion_class(shell)
    assert completer is not None
    root = ctx.find_root().command
    click.echo(completer(root, {}, "jaxlib-builder", "_JAXLIB_BUILDER_COMPLETE").source())
