"""A JAX checkout in which the programs that a plan would ask about themselves are faked."""

import pytest

from jaxlib_builder.store import probes
from jaxlib_builder.system import process
from support.jax_shaped import BUILD, write_checkout


@pytest.fixture
def generation():
    return BUILD


@pytest.fixture
def workspace(tmp_path, monkeypatch, generation):
    root = write_checkout(tmp_path / "jax", generation)
    (root / ".git").mkdir()
    (tmp_path / "bin").mkdir()
    for name in ("bazel", "clang", "clang++", "xxd"):
        (tmp_path / "bin" / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(process, "ask", lambda *_, **__: "c0ffee\n")
    monkeypatch.setattr(probes, "clang_major", lambda _: 18)
    pin = (root / ".bazelversion").read_text().strip()
    monkeypatch.setattr(probes, "bazel_version", lambda *_: pin)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def plan(plan):
    return lambda *arguments: plan("--skip_checks", "--python_version=3.12", *arguments)


@pytest.fixture
def refusal(run):
    def refused(*arguments):
        done = run("--dry_run", "--python_version=3.12", *arguments)
        assert done.status == 2, done.err
        return done.err

    return refused
