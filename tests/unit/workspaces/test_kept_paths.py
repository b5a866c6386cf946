"""Which PATH and LD_LIBRARY_PATH a JAX checkout's build takes."""

import shutil

import pytest

from jaxlib_builder.bazel.rc_files import written_options
from jaxlib_builder.pipeline.bazel_command import prepare_bazel
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store import probes
from jaxlib_builder.workspaces import find_workspace
from support.jax_shaped import EITHER, write_checkout


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A checkout that needs a local clang, with two folders of programs beside it."""
    root = write_checkout(tmp_path / "jax", EITHER)
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
        for name in ("bazel", "clang"):
            (tmp_path / folder / name).touch(0o755)
    monkeypatch.setattr(probes, "clang_major", lambda _: 18)
    monkeypatch.setattr(probes, "bazel_version", lambda *_: "7.4.1")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def configure(run, workspace, tmp_path, monkeypatch):
    """Configures with one folder as PATH. Returns the notes and the rc file."""

    def with_path(folder, *flags):
        monkeypatch.setenv("PATH", str(tmp_path / folder))
        done = run("--configure_only", "--skip_checks", "--python_version=3.12", *flags)
        assert done.status == 0, done.err
        return done.err, (workspace / ".jax_configure.bazelrc").read_text()

    return with_path


@pytest.fixture
def state(workspace):
    return state_dir_of(workspace, Host.current())


def test_another_shell_changes_no_option_and_no_program(configure, workspace, monkeypatch):
    said, first = configure("old")
    assert "Keeping" not in said
    assert not [option for option in written_options(workspace) if "_env=PATH" in option]
    monkeypatch.setenv("LD_LIBRARY_PATH", "/lib")
    said, second = configure("new")
    assert second == first
    assert "Keeping the PATH and LD_LIBRARY_PATH" in said


@pytest.mark.parametrize("damage", [None, "", "[]", '{"schema": 1, "variables": {"PATH": 1}}'])
def test_without_a_readable_record_this_shells_path_is_taken(configure, state, tmp_path, damage):
    configure("old")
    record = state / "kept_paths.json"
    record.unlink() if damage is None else record.write_text(damage)
    taken = configure("new")[1]
    assert f"PATH={tmp_path}/new" in taken
    assert configure("old")[1] == taken


def test_a_refreshed_path_is_kept_from_then_on(configure, tmp_path):
    configure("old")
    _, taken = configure("new", "--refresh_path")
    assert f"PATH={tmp_path}/new" in taken
    assert configure("old")[1] == taken


def test_a_clang_that_has_gone_gives_way_to_the_new_paths(configure, tmp_path):
    configure("old")
    shutil.rmtree(tmp_path / "old")
    said, rc = configure("new")
    assert "since another clang" in said
    assert f"{tmp_path}/old" not in rc


@pytest.mark.parametrize(
    ("log", "is_taken"),
    [
        ("ERROR: a\n/bin/bash: line 1: xxd: command not found\n", True),
        ("ERROR: a\n/bin/sh: 1: xxd: not found\n", True),
        ("ERROR: a\n/usr/bin/env: \u2018xxd\u2019: No such file or directory\n", True),
        ("ERROR: a\nFileNotFoundError: [Errno 2] No such file or directory: 'xxd'\n", True),
        ("ERROR: a\nclang: libz3.so.4: cannot open shared object file\n", True),
        ("ERROR: a\n/bin/sh: 1: other: not found\n", False),
        ("ERROR: a\na.cc:1: error: xxd is no type\n", False),
        ("/bin/sh: 1: xxd: not found\nINFO: Build completed successfully\n", False),
    ],
)
def test_the_new_path_is_taken_only_if_it_has_what_a_failed_build_missed(
    configure, state, tmp_path, monkeypatch, log, is_taken
):
    configure("old")
    (state / "bazel.log").write_text(log)
    for name in ("xxd", "libz3.so.4"):
        (tmp_path / "new" / name).touch(0o755 if name == "xxd" else 0o644)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "new"))
    assert (f"PATH={tmp_path}/new" in configure("new")[1]) == is_taken


def test_bazelisk_starts_with_the_kept_path_and_may_add_to_it(configure, workspace, tmp_path):
    (tmp_path / "old/bazel").write_text("BAZELISK_HOME")
    configure("old")
    assert "'PATH=" not in configure("new")[1]
    command = prepare_bazel(["version"], find_workspace(workspace), Host.current(), lambda _: None)
    assert command.environment["PATH"] == str(tmp_path / "old")


def test_a_policy_of_the_users_is_not_given_a_second(configure):
    _, rc = configure("old", "--bazel_startup_options=--invocation_policy=")
    assert "--invocation_policy" not in rc
