"""What `test`, `compile_commands` and --config=asan decide before they run anything."""

import json

import pytest
from packaging.version import Version

from jaxlib_builder.backend.sdist import sources_of
from jaxlib_builder.bazel.compile_commands import entry_for, own_entries
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.pipeline.cc_tests import own_packages
from jaxlib_builder.pipeline.testing.pytest_run import counts_in
from jaxlib_builder.pipeline.testing.requirements import Requirements
from support import snapshot
from support.jax_shaped import GENERATIONS, write_checkout
from support.projects import USUAL, VERSION, project_in, write_files, write_workspace

# Flags, and what the workspace's files hold.
WAYS_TO_ASK = [
    (["--config=asan"], {}),
    (["--config", "asan"], {}),
    (["--bazel_options=--config=asan"], {}),
    (["--bazel_options=--features=asan"], {}),
    ([], {"jaxlib-builder.toml": 'config = ["asan"]'}),
    ([], {".bazelrc": "build --config=asan"}),
    (["--config=checked"], {".bazelrc": "build:checked --config asan"}),
]


def requirements(root, tables):
    write_files(root, ["splines/__init__.py"])
    return Requirements.of(project_in(root, project=tables), oldest_jax=False)


def test_only_the_test_extra_and_group_are_installed(tmp_path):
    tables = f"""{USUAL}
        optional-dependencies = {{Tests = ["scipy", "splines[plots]"], plots = ["a"], docs = ["b"]}}
        [dependency-groups]
        testing = ["hypothesis", {{include-group = "Base"}}]
        base = ["six"]
        dev = ["ruff"]"""
    found = requirements(tmp_path, tables)
    names = "hypothesis jax jaxlib>=0.6.2 pytest scipy six splines[plots]"
    assert (found.asked, found.implied) == (tuple(names.split()), ("a", "jax>=0.6.2"))


def test_jax_comes_from_an_extra_without_its_gpu_libraries(tmp_path):
    extras = 'optional-dependencies.gpu = ["jax[cuda12]>=0.8,<0.10", "cupy"]'
    found = requirements(tmp_path, f"{VERSION}\n{extras}")
    assert found.asked == ("jax", "jax<0.10,>=0.8", "jaxlib>=0.8", "pytest")
    allowed = [found.allow_jax(Version(each), "3.12") for each in ("0.7.2", "0.8.0", "0.10.0")]
    assert allowed == [False, True, False]


@pytest.mark.parametrize(
    ("group", "fault"),
    [
        ('[{include-group = "test"}]', "includes itself"),
        ('[{include-group = "other"}]', "not defined"),
        ('["two words"]', "not a requirement"),
        ('"six"', "not a list"),
    ],
)
def test_a_bad_dependency_group_is_refused(tmp_path, group, fault):
    with pytest.raises(RefusedError, match=fault):
        requirements(tmp_path, f"{USUAL}\n[dependency-groups]\ntest = {group}")


@pytest.mark.parametrize(
    ("tables", "flag", "message"),
    [
        (USUAL, "--offline", "There is no test environment"),
        (f'{USUAL}\nrequires-python = ">=3.12.4"', "--python_version=3.11", "requires Python"),
    ],
)
def test_a_run_that_could_not_install_is_refused_at_once(run, tmp_path, tables, flag, message):
    root = write_files(write_workspace(tmp_path / "new", project=tables), ["splines/__init__.py"])
    before = snapshot(tmp_path)
    done = run("test", f"--workspace={root}", "--json", "--skip_checks", flag, "--", "--verbose")
    assert (done.status, message in done.json["error"]) == (2, True)
    assert "Traceback" not in done.err  # That --verbose is pytest's.
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("command", ["test", "compile_commands"])
def test_a_jax_checkout_is_refused(run, tmp_path, command):
    write_checkout(tmp_path / "jax", list(GENERATIONS)[-1])
    done = run(command, f"--workspace={tmp_path / 'jax'}")
    assert (done.status, "is a JAX checkout" in done.err) == (2, True)


def test_other_projects_build_files_are_not_searched_for_tests(tmp_path):
    names = ["BUILD.bazel", "a/BUILD", "ignored/BUILD", "skipped/b/BUILD", "skipped_not/BUILD"]
    write_files(tmp_path, [*names, "theirs/MODULE.bazel", "theirs/src/BUILD", "splines.py"])
    write_files(tmp_path, {".gitignore": "ignored", ".bazelignore": "skipped/\n"})
    assert own_packages(project_in(tmp_path)) == ["", "a", "skipped_not"]


@pytest.mark.parametrize(
    ("line", "counts"),
    [
        ("== 1 failed, 2 passed, 1 warning in 61.0s (0:01:01) ==", {"failed": 1, "passed": 2}),
        ("\x1b[32m\x1b[1m3 passed\x1b[0m, 1 warning in 0.1s", {"passed": 3}),
    ],
)
def test_counts_come_from_pytests_last_line(line, counts):
    assert counts_in(["9 passed in 1s", line, "at exit"]) == {**counts, "warning": 1}


def test_a_compile_database_of_anothers_is_never_replaced(run, workspace):
    path = workspace / "compile_commands.json"
    ours = entry_for(["clang", "-c", "a.cc"], workspace, workspace)
    for theirs in ("", "[]", "{}", "[1]", json.dumps([ours, {**ours, "output": "a.o"}])):
        path.write_text(theirs)
        done = run("compile_commands")
        assert (done.status, "did not write" in done.err, path.read_text()) == (2, True, theirs)
    path.write_text(json.dumps([ours]))
    assert own_entries(path) == [ours]


def test_what_clangd_uses_stays_out_of_the_sdist(tmp_path):
    write_files(tmp_path, ["splines.py", "compile_commands.json", ".cache/clangd/index/a.idx"])
    assert sorted(sources_of(project_in(tmp_path))) == ["WORKSPACE", "pyproject.toml", "splines.py"]


def test_config_adds_to_the_options_of_a_file_and_alone_is_an_abbreviation(run, plan, workspace):
    write_files(workspace, {"jaxlib-builder.toml": 'bazel_options = ["--copt=-g"]'})
    assert plan("--config=a", "--config=b")["options"][-3:] == [
        "--config=a",
        "--config=b",
        "--copt=-g",
    ]
    assert plan("--config", "--jobs=1") == plan("--conf", "--jobs=1") == plan("--jobs=1")


@pytest.mark.parametrize(("flags", "files"), WAYS_TO_ASK)
def test_the_sanitizers_are_fetched_only_when_asked_for(plan, workspace, flags, files):
    ordinary = plan()["toolchains"]
    write_files(workspace, files)
    added = [each["name"] for each in plan(*flags)["toolchains"] if each not in ordinary]
    assert added == ["sanitizers"]


@pytest.mark.parametrize("wheel_type", ["release", "nightly", "snapshot"])
@pytest.mark.parametrize(
    ("flags", "files"), [*WAYS_TO_ASK, (["--bazel_options=--copt=-fsanitize=thread"], {})]
)
def test_a_sanitized_wheel_is_never_released(run, workspace, wheel_type, flags, files):
    write_files(workspace, files)
    done = run("release", "--skip_checks", f"--wheel_type={wheel_type}", *flags)
    assert (done.status, "is never released" in done.err) == (2, True)
