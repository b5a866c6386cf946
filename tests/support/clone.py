"""A copy of this repository, driven as a user drives it."""

import json
import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.bazel.startup import read_bazel_pin
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.targets.cuda import DEFAULT_MAJOR, DEFAULT_RELEASES
from support import CHECKOUT
from support.processes import run


def toolchain(name, version=None):
    """Installs a toolchain, by default in the version that the main job uses."""
    bazel, cuda = read_bazel_pin(CHECKOUT), DEFAULT_RELEASES[DEFAULT_MAJOR]
    version = version or {"bazel": bazel, "cuda": cuda}.get(name)
    return Store(Host.current()).ensure(find_lock(name, version), lambda _: None)


@dataclass
class Clone:
    root: Path

    def run(self, *arguments, **options):
        return run(sys.executable, "build", *arguments, cwd=self.root, **options)

    def build(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options).stdout)

    def compiled(self, *arguments, **options):
        return self.build(*arguments, **options)["actions"]["compiled"]

    def bazel(self, *arguments, **options):
        return self.run("bazel", *arguments, **options)

    @contextmanager
    def edited(self, name, change):
        path = self.root / name
        original = path.read_text()
        assert change(original) != original
        path.write_text(change(original))
        try:
            yield
        finally:
            path.write_text(original)


class InstalledProject(Clone):
    """A kernel project of its own, which uses the rules that come with the tool."""

    def run(self, *arguments, **options):
        # The tests in the project must not see the tool's packages through this variable.
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join([str(CHECKOUT), *sys.path])}
        command = (sys.executable, "-m", "jaxlib_builder", *arguments)
        return run(*command, cwd=self.root, env=variables, **options)
