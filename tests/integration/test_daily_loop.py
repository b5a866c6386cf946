"""`test`, `compile_commands` and --config=asan, on one project and in this order."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from jaxlib_builder.release.source_tree import SourceTree
from support import BOTH, CHECKOUT, snapshot
from support.clone import InstalledProject, toolchain
from support.processes import run
from support.projects import write_files
from support.releases import commit_all
from support.small import disposed

SOURCES = ["arithmetic.c", "arithmetic_test.cc", "fill.cu", "handlers.cc", "own.cc"]
SOURCES += ["threads_test.cc"]
PASSED = {"//:arithmetic_test": "passed", "//:threads_test": "passed"}
ASAN = "--config=asan"
NO_PYTEST = ("--", "--version")

_WORKSPACE_FILES = {
    "WORKSPACE": 'load("@jaxlib_builder//toolchains:defs.bzl", "kernel_toolchains")\n'
    "kernel_toolchains()\n",
    ".bazelrc": "try-import %workspace%/.jax_configure.bazelrc\n",
    "vendored/WORKSPACE": "",
    "vendored/BUILD": 'load("@not_fetched//:defs.bzl", "rule")\n',
}


class Project(InstalledProject):
    def test(self, *arguments, **options):
        done = self.run("test", "--json", *arguments, **options)
        return json.loads(done.stdout) | {"said": done.stderr}

    @property
    def entries(self):
        return json.loads((self.root / "compile_commands.json").read_text())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("loop").resolve() / "project"
    shutil.copytree(Path(__file__).with_name("loop_project"), root)
    for template in list(root.rglob("*.in")):
        template.rename(template.with_suffix(""))
    shutil.copy(CHECKOUT / ".bazelversion", write_files(root, _WORKSPACE_FILES))
    with disposed(Project(root)) as project:
        project.run("requirements_update")
        commit_all(root)
        yield project


@pytest.fixture(scope="module")
def first_run(project):
    project.run("compile_commands")
    return project.test()


def record_of(results):
    return Path(results["pytest"][0]["environment"], "jaxlib-builder.json")


def test_the_cc_tests_and_pytest_run_on_the_installed_wheel(first_run):
    (pytest_run,) = first_run["pytest"]
    assert (first_run["ok"], first_run["cc_tests"]) == (True, PASSED)
    assert pytest_run["counts"] == {"passed": 4, "deselected": 2}
    assert f"Python {pytest_run['python']}, jax {pytest_run['jax']}" in first_run["said"]
    if sys.version_info < (3, 12):
        assert "is out, but not for Python 3.11" in pytest_run["notes"][0]


def test_false_assertions_fail_and_the_wheels_objects_stay(project, first_run):
    with (
        project.edited("native/arithmetic_test.cc", lambda text: text.replace("(4)", "(5)")),
        project.edited("native/threads_test.cc", lambda text: text.replace("== 9", "== 8")),
    ):
        results = project.test("--offline", *NO_PYTEST, status=1)
        project.bazel("test", "//:arithmetic_test", status=3)
    assert results["cc_tests"] == dict.fromkeys(PASSED, "failed")
    assert "native/arithmetic.c:8: int Half(int): Assertion" in results["said"]
    assert results["actions"]["executed"] == 0
    assert project.build("--disk_cache=")["actions"]["executed"] == 0


def test_a_rebuilt_wheel_is_installed_and_nothing_else(project, first_run):
    marker = record_of(first_run).with_name("marker")
    marker.touch()
    with project.edited("native/own.cc", lambda text: text.replace("), 1))", "), 2))")):
        results = project.test("--offline", "--", "-k", "exceptions", status=1)
    assert results["pytest"][0]["counts"] == {"failed": 1, "deselected": 5}
    assert "assert 43 == 42" in results["said"]
    assert marker.exists()


def test_each_compile_command_works_and_none_dirties_the_tree(project, first_run):
    assert [Path(entry["file"]).name for entry in project.entries] == SOURCES
    for entry in project.entries:
        run(*entry["arguments"], "-fsyntax-only", cwd=entry["directory"])
    assert "-fopenmp" in project.entries[-1]["arguments"]
    assert SourceTree.read(project.root).changed == ()


@pytest.mark.thorough
def test_clangd_reads_each_source(project, first_run):
    clangd = toolchain("clangd") / "bin" / "clangd"
    for entry in project.entries:
        assert " 0 errors" in run(clangd, f"--check={entry['file']}", "--check-locations=0").stderr


def test_a_clean_project_passes_under_the_sanitizers(project, first_run):
    ordinary = snapshot(project.root / "dist")
    results = project.test(ASAN)
    assert (results["cc_tests"], results["pytest"][0]["counts"]["passed"]) == (PASSED, 4)
    wheel = Path(results["wheels"][0]["path"]).relative_to(project.root)
    assert wheel.match("dist/asan/loop_kernels-1.0+asan-*-linux_x86_64.whl")
    assert ordinary.items() < snapshot(project.root / "dist").items()


@pytest.mark.parametrize(
    ("test", "error", "line"),
    [
        ("past_a_buffer", "heap-buffer-overflow", "native/handlers.cc:18"),
        ("signed_overflow", "signed integer overflow", "native/own.cc:11"),
    ],
)
def test_a_sanitizer_names_the_line_at_fault(project, first_run, test, error, line):
    results = project.test(ASAN, "--", "-m", "faulty", "-k", test, status=1)
    (report,) = results["pytest"][0]["sanitizer_reports"]
    assert (error in report, line in report) == (True, True)
    assert report in results["said"]


@pytest.mark.thorough
def test_a_cc_test_runs_under_the_sanitizers_through_bazel(project):
    project.run("--configure_only")
    overflowing = "Add(1 << 30, 1 << 30)"
    with project.edited("native/arithmetic_test.cc", lambda t: t.replace("Add(1, 1)", overflowing)):
        done = project.bazel("test", ASAN, "--test_output=errors", "//:arithmetic_test", status=3)
    assert "in Add native/arithmetic.c:5" in done.stdout + done.stderr


@pytest.mark.thorough
def test_a_sanitizer_that_the_wheel_would_not_show_fails_the_build(project):
    sanitized = 'name = "own", copts = ["-fsanitize=address"],'
    with project.edited("BUILD", lambda text: text.replace('name = "own",', sanitized)):
        assert "was compiled with a sanitizer" in project.build(status=1)["details"]


@pytest.mark.thorough
def test_a_plugin_is_installed_only_while_it_is_asked_for(project, first_run):
    flags = (BOTH, "--cuda_compute_capabilities=sm_90", ASAN)
    assert project.test(*flags)["ok"]
    environment = record_of(first_run).parent
    assert list(environment.glob("lib/*/site-packages/loop_kernels_cuda12-*"))
    project.test(*NO_PYTEST)
    assert not list(environment.glob("lib/*/site-packages/loop_kernels_cuda12-*"))


@pytest.mark.thorough
@pytest.mark.parametrize("is_behind", [False, True])
def test_after_a_day_the_environment_is_made_again_if_it_is_behind(project, first_run, is_behind):
    record = record_of(first_run)
    record.write_text(json.dumps(json.loads(record.read_text()) | {"looked_at": 0}))
    record.with_name("marker").touch()
    if is_behind:
        (metadata,) = record.parent.glob("lib/*/site-packages/six-*/METADATA")
        metadata.write_text("Name: six\nVersion: 0.1\n")
    assert "Looking for newer releases" in project.test(*NO_PYTEST)["said"]
    assert record.with_name("marker").exists() != is_behind
    assert json.loads(record.read_text())["looked_at"] > 0


@pytest.mark.thorough
def test_the_oldest_jax_on_two_pythons(project):
    runs = project.test("--oldest_jax", "--python_version=3.11,3.12")["pytest"]
    found = [(each["python"], each["jax"], each["counts"]["passed"]) for each in runs]
    assert found == [("3.11", "0.6.2", 4), ("3.12", "0.6.2", 4)]


@pytest.mark.thorough
def test_this_repository_runs_its_kernels_tests(clone):
    results = json.loads(clone.run("test", "--json", "--", "-k", "prng").stdout)
    assert results["pytest"][0]["counts"]["passed"] > 0
