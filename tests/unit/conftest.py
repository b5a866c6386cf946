import json
import os
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from jaxlib_builder import cli
from jaxlib_builder.store.store import Store
from jaxlib_builder.system import process
from support import CHECKOUT


@pytest.fixture(autouse=True)
def no_processes_or_downloads(monkeypatch, tmp_path):
    def refuse(*arguments, **_):
        pytest.fail(f"A unit test reached outside: {arguments}")

    monkeypatch.setattr(subprocess, "Popen", refuse)
    monkeypatch.setattr(process, "ask", lambda *_, **__: None)  # As for a missing program.
    monkeypatch.setattr(os, "execv", refuse)
    monkeypatch.setattr(Store, "ensure", refuse)
    for name in [name for name in os.environ if name.startswith(("JAXLIB_BUILDER_", "JAXCI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("JAXLIB_BUILDER_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The files of this repository that planning reads, as the current folder."""
    root = tmp_path / "workspace"
    shutil.copytree(CHECKOUT / "plugins" / "python", root / "plugins" / "python")
    for name in ("WORKSPACE", "pyproject.toml", ".bazelversion"):
        shutil.copy(CHECKOUT / name, root)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def with_bindings(workspace):
    """Gives the workspace a Python module of its own, so that a plan needs the Python."""
    (workspace / "BUILD.bazel").write_text('load(":rules.bzl", "python_extension")\n')


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(workspace, capsys):
    return lambda *arguments: Run(cli.run(arguments), *capsys.readouterr())


@pytest.fixture
def plan(run):
    def dry_run(*arguments):
        done = run("--dry_run", "--json", *arguments)
        assert done.status == 0, done.err
        return done.json

    return dry_run
