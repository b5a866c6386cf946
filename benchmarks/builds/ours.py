"""Clones of a project, built with jaxlib-builder as a user builds them."""

import json
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host

CHECKOUT = Path(__file__).resolve().parents[2]
PYTHONS = ("3.11", "3.12", "3.13", "3.14")


@dataclass(frozen=True)
class Project:
    """A folder of sources to clone, the wheels to build from it, and what to edit how often."""

    sources: Path
    wheels: str
    edited: str
    edits: int


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def copy_checkout(destination: Path) -> Project:
    """Copies this repository, so that a change to it during the run reaches neither side."""
    listing = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in filter(lambda name: (CHECKOUT / name).is_file(), listing.split("\0")):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, destination / name)
    return Project(destination, "jaxlib,jax-cuda-plugin", "plugins/cpu/prng.cc", edits=3)


def edit(path: Path) -> None:
    """Changes the binary, so that the link and the wheel must follow."""
    with path.open("a") as source:
        source.write(f"[[gnu::used, gnu::retain]] static const char k{uuid.uuid4().hex}[] = ")
        source.write('"edited";\n')


@dataclass(frozen=True)
class Clone:
    project: Project
    root: Path
    disk_cache: Path | None = None

    @property
    def state_dir(self) -> Path:
        return state_dir_of(self.root, Host.current())

    def tool(self, *arguments: str) -> str:
        # A clone of this repository runs its own copy of the tool.
        home = self.root if (self.root / "build" / "__main__.py").is_file() else CHECKOUT
        return run(sys.executable, home / "build", *arguments, cwd=self.root)

    def build(self, *flags: str, wheels: str = "", pythons: str = PYTHONS[0]) -> dict[str, Any]:
        usual = (
            f"--wheels={wheels or self.project.wheels}",
            f"--python_version={pythons}",
            f"--disk_cache={self.disk_cache or ''}",
        )
        return dict(json.loads(self.tool("build", "--json", *usual, *flags)))


@contextmanager
def fresh_clone(project: Project, scratch: Path, disk_cache: Path | None) -> Iterator[Clone]:
    """Yields a clone that has no Bazel server and no outputs."""
    clone = Clone(project, scratch / uuid.uuid4().hex, disk_cache)
    shutil.copytree(project.sources, clone.root)
    try:
        yield clone
    finally:
        if (clone.state_dir / "bazel").exists():
            clone.tool("bazel", "clean", "--expunge")
        shutil.rmtree(clone.state_dir, ignore_errors=True)


def fetch_toolchains(project: Project, scratch: Path, *flags: str) -> None:
    with fresh_clone(project, scratch, None) as clone:
        clone.build("--configure_only", *flags)
