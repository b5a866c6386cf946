"""A kernel author's machine: the tool installed from git, far from this repository."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import CHECKOUT, copy_checkout
from support.processes import run, running
from support.releases import commit_all

_GIT_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
}


@dataclass
class Author:
    home: Path
    name: str = "my-kernels"
    transcript: str = ""

    @property
    def project(self):
        return self.home / self.name

    @property
    def environment(self):
        folders = (self.home / "env" / "bin", Path(sys.executable).parent, os.environ["PATH"])
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith("PYTHON")},
            **_GIT_IDENTITY,
            "BUILDER": f"git+{(self.home / 'tool').as_uri()}",
            "PATH": os.pathsep.join(map(str, folders)),
            # These two only save time.
            "JAXLIB_BUILDER_CUDA_COMPUTE_CAPABILITIES": "sm_90",
            "PIP_COMPILE": "0",
        }

    def run(self, *command, cwd=None, variables=None, **options):
        environment = {**self.environment, **(variables or {})}
        return run(*command, cwd=cwd or self.project, env=environment, **options)

    def python(self, code):
        return self.run("python", "-W", "error::RuntimeWarning", "-c", code).stdout.strip()

    def follow_the_tutorial(self):
        commit_all(copy_checkout(self.home / "tool"))
        page = (CHECKOUT / "docs/tutorials/ship-your-own-kernels.md").read_text()
        script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
        self.transcript = self.run("bash", "-exc", script, cwd=self.home).stdout

    def clean_up(self):
        if (self.project / ".jax_configure.bazelrc").exists():
            expunge = ("jaxlib-builder", "bazel", "clean", "--expunge")  # Also stops the server.
            subprocess.run(expunge, cwd=self.project, env=self.environment, capture_output=True)
        shutil.rmtree(state_dir_of(self.project, Host.current()), ignore_errors=True)


def traces_of(folder):
    """The Bazel servers and output bases of workspaces below a folder."""
    marks = Host.current().cache_dir.glob("workspaces/*/bazel/DO_NOT_BUILD_HERE")
    return [*running(str(folder)), *(m for m in marks if os.fsencode(folder) in m.read_bytes())]
