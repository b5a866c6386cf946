"""Clones of this repository, built as a user builds them."""

import json
import shutil
import subprocess
import sys
import time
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
BOTH = "--wheels=jaxlib,jax-cuda-plugin"
EDITED = "plugins/cpu/prng.cc"


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


@contextmanager
def timed(into: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    into.append(time.perf_counter() - start)


def copy_sources(destination: Path) -> Path:
    listing = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in filter(lambda name: (CHECKOUT / name).is_file(), listing.split("\0")):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, destination / name)
    return destination


def edit(root: Path) -> None:
    """Changes the binary, so that the link and the wheel must follow."""
    with (root / EDITED).open("a") as source:
        source.write(f"[[gnu::used, gnu::retain]] static const char k{uuid.uuid4().hex}[] = ")
        source.write('"edited";\n')


@dataclass(frozen=True)
class Clone:
    root: Path
    disk_cache: Path | None

    @property
    def state_dir(self) -> Path:
        return state_dir_of(self.root, Host.current())

    def tool(self, *arguments: str) -> str:
        return run(sys.executable, "build", *arguments, cwd=self.root)

    def build(self, *flags: str) -> dict[str, Any]:
        usual = (BOTH, f"--python_version={PYTHONS[0]}", f"--disk_cache={self.disk_cache or ''}")
        return dict(json.loads(self.tool("--json", *usual, *flags)))


@contextmanager
def fresh_clone(scratch: Path, disk_cache: Path | None) -> Iterator[Clone]:
    """Returns a clone that has no Bazel server and no outputs."""
    clone = Clone(copy_sources(scratch / uuid.uuid4().hex), disk_cache)
    try:
        yield clone
    finally:
        clone.tool("bazel", "clean", "--expunge")
        shutil.rmtree(clone.state_dir)
