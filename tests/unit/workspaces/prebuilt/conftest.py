"""A JAX checkout for --prebuilt_xla. Its tests start git, which judges what has changed."""

import hashlib
import shutil
import subprocess
from dataclasses import replace

import pytest
from packaging.version import Version

from jaxlib_builder.bazel.runner import Built, Runner
from jaxlib_builder.store import probes, published
from jaxlib_builder.store.locks import PypiWheel
from jaxlib_builder.store.store import Store
from jaxlib_builder.system import process
from support.prebuilt_jax import VERSION, Jax

POPEN, ASK = subprocess.Popen, process.ask


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prebuilt")
    jax = Jax.write(folder / "jax")
    # This halves the files that each test copies.
    jax.git("repack", "-ad", "--quiet")
    shutil.rmtree(jax.root / ".git" / "hooks", ignore_errors=True)
    jax.write_jaxlib(folder / "base")
    jax.write_plugin(folder / "base")
    return jax


@pytest.fixture
def base(original, tmp_path):
    return shutil.copytree(original.root.with_name("base"), tmp_path / "base")


@pytest.fixture
def jax(original, base, tmp_path, monkeypatch, publish, no_processes_or_downloads):
    """The checkout, at a release whose published wheels are those in `base`."""

    def only_git(command, **options):
        assert command[0] == "git"
        return POPEN(command, **options)

    monkeypatch.setattr(subprocess, "Popen", only_git)
    monkeypatch.setattr(process, "ask", lambda c, **o: ASK(c, **o) if c[0] == "git" else None)
    monkeypatch.setattr(probes, "bazel_version", lambda *_: "7.7.0")
    monkeypatch.setattr(Store, "ensure", lambda store, lock, *_, **__: store.path_of(lock))
    monkeypatch.setenv("HOME", str(tmp_path))
    publish((VERSION, original.release, base))
    return replace(original, root=shutil.copytree(original.root, tmp_path / "jax"))


@pytest.fixture
def workspace(jax, monkeypatch):
    monkeypatch.chdir(jax.root)
    return jax.root


@pytest.fixture
def accepted(run):
    """Returns what a dry run says, which must succeed."""

    def dry_run(*flags):
        done = run("--dry_run", "--skip_checks", "--prebuilt_xla", *flags)
        assert done.status == 0, done.err
        return done.err + done.out

    return dry_run


@pytest.fixture
def refusal(run):
    """Returns why a dry run is refused, which --skip_checks must not prevent."""

    def dry_run(*flags):
        done = run("--dry_run", "--skip_checks", "--prebuilt_xla", *flags)
        assert done.status == 2, done.err
        return done.err

    return dry_run


@pytest.fixture
def configure(run, base):
    """Does all that precedes Bazel, other than fetching toolchains."""
    return lambda *flags: run("--configure_only", "--skip_checks", f"--prebuilt_xla={base}", *flags)


@pytest.fixture
def full_build(jax, run, tmp_path, monkeypatch):
    """Runs a build whose fake Bazel names no commit, and returns the flag to build over it."""

    def bazel(*_):
        wheel = jax.write_jaxlib(tmp_path / "bazel-bin", commit=None)
        return Built({"//jaxlib/tools:jaxlib_wheel": [wheel]})

    def build(*flags):
        done = run("--skip_checks", *flags)
        assert done.status == 0, done.err
        return "--prebuilt_xla=dist"

    monkeypatch.setattr(Runner, "build", bazel)
    return build


@pytest.fixture
def publish(monkeypatch):
    """Returns a function that makes its (version, commit, folder) triples JAX's releases."""

    def listed(path):
        content = path.read_bytes()
        return PypiWheel(path.name, hashlib.sha256(content).hexdigest(), len(content))

    def replace_releases(*releases):
        known = [
            published.Release(Version(version), commit, tuple(map(listed, folder.iterdir())))
            for version, commit, folder in releases
        ]
        monkeypatch.setattr(published, "releases", lambda: known)

    return replace_releases
