"""Compiles a wheel's Python files with the Python that the wheel is for, and runs none of them.

Standard input has a place in the wheel and a file's path, in turn, each ended by a NUL. Each
fault is printed on one line. Most of the standard library is absent here.
"""

import sys

words = sys.stdin.read().split("\0")[:-1]
for place, path in zip(words[::2], words[1::2], strict=True):
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            compile(file.read(), place, "exec")
        except (SyntaxError, ValueError) as error:
            version = f"{sys.version_info.major}.{sys.version_info.minor}"
            sys.stdout.write(f"{place} is not valid in Python {version}: {error}.\n")
