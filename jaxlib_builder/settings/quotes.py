"""Removes the quotes that scripts put into a Bazel option for the shell of JAX's build.py."""

import re

_PIECE = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^\s'"\\])""")
# The first quote opens the option, a value, an item of a list, or the argument of a flag like -I.
_OPENS_A_VALUE = re.compile(r"""(?:[^'"\\]*(?:[=,:]|=-[A-Za-z]))?\\?['"]""")
# These quotes are for the compiler: they make a macro a string or a character.
_QUOTED_MACRO = re.compile(r"""[^'"\\]*-D\w+=(?:"|'[^"]*'$)""")


def without_shell_quotes(option: str) -> str:
    """Returns what a shell makes of an option that quotes a value, with nothing expanded.

    Any other option stays as it is, such as one with an apostrophe or with a space outside quotes.
    """
    if not _OPENS_A_VALUE.match(option) or _QUOTED_MACRO.match(option):
        return option
    is_one_word = not _PIECE.sub("", option)
    return _PIECE.sub(_unquoted, option) if is_one_word else option


def _unquoted(piece: re.Match[str]) -> str:
    if piece[2] is not None:
        return re.sub(r'\\([$`"\\])', r"\1", piece[2])
    return piece[1] or piece[3] or piece[4] or ""
