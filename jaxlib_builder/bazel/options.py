"""The one option set of a run, and the rc file that shares it with plain `bazel` commands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system.secrets import without_secrets

RC_FILE = ".jax_configure.bazelrc"

_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./-]+", re.ASCII)


@dataclass(frozen=True)
class OptionSet:
    """The Bazel options of a run, by the section of the rc file that they go in.

    `repositories` are those that `bazel query` needs too. `imports` are rc files with more configs.
    """

    startup: tuple[str, ...] = ()
    repositories: tuple[str, ...] = ()
    build: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for option in (*self.startup, *self.shared):
            shown = repr(without_secrets(option))
            if re.search(r"[\0\n\r]", option):
                raise RefusedError(
                    f"Bazel's rc files cannot hold the line break or NUL in {shown}.",
                    "Leave it out of the option or path.",
                )
            if not option.startswith("-"):
                raise RefusedError(
                    f"{shown} is not a Bazel option.",
                    "Give each option with its value, as in --bazel_options=--copt=-O2.",
                )

    @property
    def shared(self) -> tuple[str, ...]:
        return (*self.repositories, *self.build)

    def followed_by(self, users: Sequence[str]) -> Self:
        """Puts the user's options last, where they win, in place of any of ours that they repeat.

        Repeats among their own stay: `--copt=-Xclang` is meant each time that it is given.
        """
        return replace(
            self,
            repositories=tuple(option for option in self.repositories if option not in users),
            build=(*(option for option in self.build if option not in users), *users),
        )

    def preceded_by(self, defaults: Sequence[str]) -> Self:
        """Puts build options first, where any other overrides them."""
        new = (option for option in defaults if option not in self.shared)
        return replace(self, build=(*new, *self.build))

    def as_rc_file(self) -> str:
        sections = {
            "import": self.imports,
            "startup": self.startup,
            "common": self.repositories,
            "build": self.build,
        }
        lines = [f"{verb} {quote(o)}" for verb, options in sections.items() for o in options]
        header = "# Written by jaxlib-builder, format 1. The next build replaces it."
        return "\n".join([header, *lines, ""])


def quote(word: str) -> str:
    """Quotes a word for an rc file, where a backslash escapes even inside single quotes."""
    if _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'


def last_value(options: Sequence[str], name: str) -> str | None:
    """Returns the value of the last `--name=value`, which is the one that Bazel uses."""
    prefix = f"--{name}="
    values = [option.removeprefix(prefix) for option in options if option.startswith(prefix)]
    return values[-1] if values else None
