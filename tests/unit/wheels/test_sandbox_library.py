"""Bazel's sandbox gives the rules' scripts only the files that jaxlib_builder/BUILD.bazel lists."""

import re
import runpy
import sys
from pathlib import Path
from unittest import mock

from support import CHECKOUT


def our_modules():
    return [name for name in sys.modules if name.partition(".")[0] == "jaxlib_builder"]


def imported_by_the_scripts():
    for script in ("wheel/assemble.py", "vendor/write_trampolines.py"):
        runpy.run_path(str(CHECKOUT / "toolchains" / script))
    return {Path(sys.modules[name].__file__).resolve() for name in our_modules()}


def test_it_lists_exactly_what_the_scripts_import():
    imported_by_the_scripts()  # So that the libraries they use are loaded once, and stay.
    with mock.patch.dict(sys.modules):
        for name in our_modules():
            del sys.modules[name]
        imported = imported_by_the_scripts()
    package = CHECKOUT / "jaxlib_builder"
    listed = re.findall(r'"(\S+\.py)"', (package / "BUILD.bazel").read_text())
    assert {(package / name).resolve() for name in listed} == imported
