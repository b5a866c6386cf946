"""Helpers that unit and integration tests share."""

import hashlib
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest
from filelock import FileLock

from jaxlib_builder.settings.host import Host

CHECKOUT = Path(__file__).parents[2]
STORED = CHECKOUT / "tests" / "stored"
BOTH = "--wheels=jaxlib,jax-cuda-plugin"

_NOT_SOURCE = (".git", ".*env", ".*cache", ".hypothesis", ".jax_configure.*", ".pybuild")
_NOT_SOURCE += ("*.egg-info", "__pycache__")


def copy_checkout(destination):
    """The working tree as a fresh clone of it would be."""

    def ignore(folder, names):
        outputs = ("bazel-*", "dist") if Path(folder) == CHECKOUT else ()
        return shutil.ignore_patterns(*_NOT_SOURCE, *outputs)(folder, names)

    return shutil.copytree(CHECKOUT, destination, symlinks=True, ignore=ignore)


class _Content(bytes):
    def __repr__(self):
        """Short, or pytest takes many minutes to show how two wheels differ."""
        return super().__repr__() if len(self) < 200 else hashlib.sha256(self).hexdigest()


def snapshot(folder):
    """Every path under a folder, with the bytes of each file."""
    return {
        str(path.relative_to(folder)): _Content(path.read_bytes()) if path.is_file() else None
        for path in folder.rglob("*")
    }


def members_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def unavailable(reason):
    """Skips a test that this machine cannot run. In CI that would hide a missing step."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def thorough(*values):
    """Parameters that only `-m thorough` runs."""
    return [pytest.param(value, marks=pytest.mark.thorough) for value in values]


def kept_input(name, make):
    """The folder that `make(scratch)` returns, made once and kept in the cache."""
    folder = Host.current().cache_dir / "test-inputs" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                make(Path(scratch)).rename(folder)
    return folder
