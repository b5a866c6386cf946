import dataclasses

import pytest

from jaxlib_builder.preflight import machine
from jaxlib_builder.settings.host import Host
from support import BOTH, snapshot

PROJECT = "plugins/python/pyproject.toml"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--wheels=jaxlibb"], ["'jaxlibb'", "jaxlib, jax-cuda-plugin"]),
        (["--wheels=jaxlib,jax-cuda-pjrt"], ["jax-cuda-pjrt", "needs a JAX checkout"]),
        (["--wheels=cuda-pjrt"], ["jax-cuda-pjrt", "needs a JAX checkout"]),
        (["--wheels="], ["--wheels is empty"]),
        (["--wheels=[/bold]:smile:"], ["'[/bold]:smile:'"]),
        (["--python_version=3.9"], ["'3.9'", "3.11, 3.12", "--python_version"]),
        (["--python_version=../x"], ["'../x'"]),
        ([BOTH, "--cuda_compute_capabilities=ampere"], ["'ampere'", "sm_75"]),
        ([BOTH, "--cuda_compute_capabilities=sm_35,sm_80"], ["CUDA 12.9", "for sm_35."]),
        (["--target_cpu_features=avx"], ["'avx'", "release"]),
        (["--bazel_path=missing"], ["missing, which is not a program"]),
        (["--bazel_options=//a:b"], ["'//a:b' is not a Bazel option"]),
        (["--bazel_options=--copt=a\nbuild --copt=b"], ["line break"]),
        (["--output_path=WORKSPACE/out"], ["WORKSPACE is not a folder", "--output_path"]),
        (["--output_path="], ["--output_path is empty"]),
        (["--workspace=.."], ["not inside a workspace"]),
        (["--workspace=~/no such folder"], ["/no such folder is not a folder"]),
        (["--bazel=x"], ["--bazel_path or --bazel_options"]),
        (["--nonsense"], ["--nonsense"]),
        (["nonsense"], ["nonsense"]),
    ],
)
def test_bad_requests_are_refused_before_any_work(run, tmp_path, arguments, expected):
    before = snapshot(tmp_path)
    done = run(*arguments, "--json")
    assert done.status == 2
    assert all(text in done.err for text in expected), done.err
    assert "Traceback" not in done.err
    assert done.json["schema"] == 1
    assert done.json["error"].splitlines()[0] in done.err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("pyproject.toml", "schema = 1", "schema = 2", "reads schema = 1"),
        ("pyproject.toml", "schema = 1", "schema = ", "Cannot read"),
        ("pyproject.toml", "\nproject = ", "\nprojects = ", "unknown key 'projects'"),
        ("pyproject.toml", PROJECT, "gone.toml", "gone.toml: No such file"),
        ("pyproject.toml", "wheels.jaxlib", "wheels.cpu", "names the wheel 'cpu'"),
        ("pyproject.toml", "//plugins:cpu_wheel", "--keep_going", "//package:name"),
        (PROJECT, '"jax>=0.6.2", "jaxlib>=0.6.2"', '"jaxlib"', "declares no oldest jaxlib"),
        (PROJECT, ">=0.6.2", ">=0.4.30", "Require jaxlib>=0.4.38"),
        (PROJECT, "jax>=0.6.2", "jax<0.6", "no JAX meets both"),
        (PROJECT, "jax>=0.6.2", "jax>=8.2", "Write the whole version"),
        (PROJECT, '"jaxlib-kernels"', '"JAXlib"', "would break JAX"),
        (PROJECT, '"jaxlib-kernels"', '"jax.cuda12-plugin"', "would break JAX"),
        (PROJECT, "dynamic = [", 'dynamic = ["keywords", ', "leaves keywords dynamic"),
        (PROJECT, '"0.1.0"', '"one"', "version"),
        (PROJECT, '">=3.11"', '"<3.11"', "requires Python <3.11, and the build is for"),
        (".bazelversion", "7.7.1", "9.0.0", "9.0.0"),
    ],
)
def test_a_bad_workspace_is_refused(run, workspace, file, old, new, expected):
    path = workspace / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    done = run()
    assert done.status == 2
    assert expected in done.err


def test_preflight_names_every_problem_at_once(run):
    done = run(BOTH, "--bazel_path=no", "--output_path=WORKSPACE", "--cuda_compute_cap=3.0")
    assert done.err.count("error: ") == 3


@pytest.mark.parametrize(
    ("facts", "found"),
    [
        ({"system": "Darwin", "machine": "arm64"}, "Darwin arm64"),
        ({"glibc_version": "2.17"}, "glibc 2.17"),
        ({"glibc_version": None}, "no glibc"),
    ],
)
def test_a_machine_that_cannot_run_the_toolchains(run, monkeypatch, facts, found):
    host = dataclasses.replace(Host.current(), **facts)
    monkeypatch.setattr(Host, "current", lambda: host)
    done = run()
    assert done.status == 2
    assert f"found {found}" in done.err


@pytest.mark.parametrize(("locale", "status"), [("C", 0), ("not_INSTALLED", 2)])
def test_a_non_ascii_path_needs_bazels_locale(run, workspace, monkeypatch, locale, status):
    monkeypatch.setattr(machine, "_BAZEL_LOCALE", locale)
    done = run("--dry_run", f"--workspace={workspace.rename(workspace.with_name('café'))}")
    assert done.status == status
    assert ("localedef" in done.err) == bool(status)


def test_a_jax_checkout_is_recognised(run, workspace):
    for folder in ("jax", "jaxlib"):
        (workspace / "clone" / folder).mkdir(parents=True)
    (workspace / "clone" / "jax" / "version.py").touch()
    done = run("--workspace=clone")
    assert done.status == 2
    assert "is a JAX checkout" in done.err


def test_a_cuda_flag_without_a_cuda_wheel_is_a_warning(run):
    done = run("--dry_run", "--cuda_compute_capabilities=8.0")
    assert done.status == 0
    assert "warning: --cuda_compute_capabilities has no effect" in done.err


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("build", "#", 2), ("#", "common", 2), ("common", "#", 0), ("#", "test", 0)],
)
def test_an_rc_line_that_would_win_over_a_flag_is_refused(
    run, workspace, with_bindings, before, after, status
):
    option = "--repo_env=HERMETIC_PYTHON_VERSION=3.13"
    (workspace / ".bazelrc").write_text(
        f"{before} {option}\ntry-import %workspace%/.jax_configure.bazelrc\n{after} {option}\n"
    )
    done = run("--dry_run", "--python_version=3.12")
    assert (done.status, "An rc file sets" in done.err) == (status, status == 2)
