"""The `bazel` command in a JAX checkout, and the options that it keeps."""

import os
import re
import signal
from datetime import date
from types import SimpleNamespace

import pytest

from jaxlib_builder.settings import stamp
from jaxlib_builder.system import process
from support.jax_shaped import BUILD, EITHER, RUN

TOOLS = "//jaxlib/tools:"


@pytest.fixture
def bazel(run, workspace, monkeypatch):
    """Runs the `bazel` command up to Bazel itself, and returns the rc file."""

    def prepare(*arguments):
        started = []
        monkeypatch.setattr(os, "execv", lambda _, command: started.append(command))
        done = run("bazel", *arguments)
        assert [command[-len(arguments) :] for command in started] == [arguments], done.err
        return (workspace / ".jax_configure.bazelrc").read_text()

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return prepare


def test_stopping_bazel_leaves_the_rc_file_alone(bazel, workspace):
    (workspace / ".jax_configure.bazelrc").write_text("build --theirs\n")
    assert bazel("shutdown") == "build --theirs\n"


@pytest.mark.parametrize("generation", [EITHER])
def test_bazel_keeps_the_options_on_another_day_and_in_another_shell(
    run, bazel, workspace, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAXCI_XLA_GIT_DIR", str(tmp_path))
    run("--configure_only", "--skip_checks", "--python_version=3.12", "--wheel_type=nightly")
    configured = (workspace / ".jax_configure.bazelrc").read_text()
    assert "xla=" in configured

    monkeypatch.delenv("JAXCI_XLA_GIT_DIR")
    (tmp_path / "clang").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(stamp, "datetime", SimpleNamespace(now=lambda _: date(2099, 1, 1)))
    assert bazel("test", "//tests:all") == configured


@pytest.mark.parametrize(
    ("generation", "wheels", "target", "config"),
    [
        (BUILD, "jaxlib", "jax_cuda12_plugin_wheel", "cuda12"),
        (BUILD, "jaxlib", "jax_cuda13_pjrt_wheel_editable", "cuda13"),
        (BUILD, "cuda-plugin", "jax_cuda13_plugin_wheel", "cuda13"),
        (RUN, "jaxlib", "build_gpu_kernels_wheel", "cuda"),
        (RUN, "rocm-plugin", "build_gpu_kernels_wheel", "rocm"),
    ],
)
def test_naming_a_wheels_target_enables_its_accelerator(run, bazel, wheels, target, config):
    run("--configure_only", "--skip_checks", "--python_version=3.12", f"--wheels={wheels}")
    enabled = re.findall(r"--config=(cuda\d*|rocm)$", bazel("build", TOOLS + target), re.MULTILINE)
    assert enabled == [config]


def test_a_stamp_that_git_cannot_give_hides_no_other_problem(refusal, monkeypatch):
    monkeypatch.setattr(process, "ask", lambda *_, **__: None)
    said = refusal("--wheel_type=custom", "--wheels=nonsense")
    assert "git finds none" in said
    assert "no wheel named 'nonsense'" in said


def test_a_pinned_cuda_outlasts_a_target_of_another(run, bazel):
    flags = ("--python_version=3.12", "--wheels=cuda-plugin", "--cuda_version=12.8")
    run("--configure_only", "--skip_checks", *flags)
    assert "CUDA_VERSION=12.8.1" in bazel("query", f"{TOOLS}jax_cuda13_plugin_wheel")


def test_the_last_builds_rc_file_is_known_through_a_link(run, workspace, tmp_path):
    run("--configure_only", "--python_version=3.11")
    (tmp_path / "link").symlink_to(workspace)
    named = f"--bazel_startup_options=--bazelrc={tmp_path}/link/.jax_configure.bazelrc"
    assert run("--dry_run", "--python_version=3.12", named).status == 0


def test_bazel_can_be_stopped_where_no_build_can_be_planned(run, workspace, monkeypatch):
    started = []
    monkeypatch.setattr(os, "execv", lambda _, command: started.append(command[-1]))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setenv("JAXLIB_BUILDER_PYTHON_VERSION", "3.9")
    assert [run("bazel", verb).status for verb in ("build", "shutdown")] == [2, 0]
    assert started == ["shutdown"]
