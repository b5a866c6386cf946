"""`jaxlib-builder bazel`."""

import dataclasses
import os
import signal
from pathlib import Path

import click

from jaxlib_builder.cli.flags import workspace_option
from jaxlib_builder.cli.output import Output
from jaxlib_builder.pipeline import Pipeline
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.saved import load_settings
from jaxlib_builder.workspaces import find_workspace

_NEED_NO_COMPILER = (None, "clean", "help", "shutdown", "version")


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@workspace_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def bazel(output: Output, workspace: Path, arguments: tuple[str, ...]) -> None:
    """Run the workspace's Bazel, as the last build set it up.

    Naming a wheel's target also fetches and enables what that wheel needs.
    """
    host, found = Host.current(), find_workspace(workspace)
    # Inside the workspace, relative labels keep their meaning.
    folder = Path.cwd() if Path.cwd().is_relative_to(found.root) else found.root
    words = [argument for argument in arguments if not argument.startswith("-")]
    named = {_absolute_label(word, folder.relative_to(found.root)) for word in words}
    saved = load_settings(state_dir_of(found.root, host))
    wheels = tuple(
        selector
        for selector, target in found.targets.items()
        if selector in saved.wheels or target in named
    )
    settings = dataclasses.replace(saved, wheels=wheels or tuple(found.targets), output_path=None)
    with output.progress() as emit:
        pipeline = Pipeline(found, settings, host, emit)
        pipeline.configure(bazel_only=next(iter(words), None) in _NEED_NO_COMPILER)

    os.chdir(folder)
    # Python ignores SIGPIPE, and Bazel would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Bazel takes --version only when it stands alone.
    launcher = pipeline.plans[0].launcher[: 1 if arguments == ("--version",) else None]
    os.execv(launcher[0], [*launcher, *arguments])


def _absolute_label(word: str, package: Path) -> str:
    if "//" in word:
        return word.lstrip("@")
    below, _, name = word.rpartition(":")
    return f"//{'/'.join((package / below).parts)}:{name}"
