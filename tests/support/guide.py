"""Follows docs/tutorials/move-from-cmake.md, as a reader would."""

import re

import tomlkit

from support import CHECKOUT

GUIDE = (CHECKOUT / "docs/tutorials/move-from-cmake.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)
BUILD_FILE = "\n".join(text for language, text in BLOCKS if language == "starlark")


def follow_the_guide(author):
    """Returns what its commands print."""
    first, *later = (text for language, text in BLOCKS if language == "sh")
    variables = {"BUILDER": str(CHECKOUT)}
    runs = [author.run("bash", "-exc", first, cwd=author.home, variables=variables)]
    (author.project / "BUILD.bazel").write_text(BUILD_FILE)
    _write_tables(author.project / "pyproject.toml")
    runs += (author.run("bash", "-exc", script) for script in later)
    return "".join(done.stderr + done.stdout for done in runs)


def _write_tables(path):
    """They take the place of those that `init` drafted."""
    document = tomlkit.parse(path.read_text())
    document["tool"].pop("jaxlib-builder", None)
    tables = (text for language, text in BLOCKS if language == "toml")
    path.write_text("\n".join([tomlkit.dumps(document), *tables]))
