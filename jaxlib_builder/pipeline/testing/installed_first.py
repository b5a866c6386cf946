"""Runs in the test environment, and makes the project's modules come from its installed wheels.

pytest puts the tests' folder first on `sys.path`, and the sources may be right beside the tests.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_SITE_PACKAGES = os.path.dirname(__file__)  # noqa: PTH120 (pathlib would slow each start.)


class _Finder:
    def __init__(self, names: list[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [_SITE_PACKAGES]) if name in self._names else None
        if spec and spec.submodule_search_locations is not None:
            # The search path of a namespace package would otherwise follow `sys.path`.
            spec.submodule_search_locations = [f"{_SITE_PACKAGES}/{name}"]
        return spec


def prefer(names: list[str]) -> None:
    sys.meta_path.insert(0, _Finder(names))
