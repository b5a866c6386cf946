"""A project's libraries, as far as planning goes."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.store.libraries.lock import LibraryLock
from jaxlib_builder.store.libraries.prefix import cflags_in
from jaxlib_builder.store.locks import CondaPackage
from jaxlib_builder.wheels.sbom import Linked, copyleft_in, wheel_sbom
from support.projects import project_in, write_files, write_workspace

VERSION_1 = {
    "schema": 1,
    "libraries": {"eigen": ">=3.4,<4"},
    "packages": [
        {
            "file": "eigen-3.4.0-h0_0.conda",
            "sha256": "ab" * 32,
            "size": 1,
            "channel": "conda-forge",
            "subdir": "linux-64",
        }
    ],
}


@pytest.fixture
def project(tmp_path, workspace, monkeypatch):
    root = write_files(tmp_path / "project", ["splines.py"])
    monkeypatch.chdir(root)
    return write_workspace(root, workspace='[tool.jaxlib-builder.libraries]\nEigen = ">=3.4, <4"')


def toolchains(plan):
    return {each["name"] for each in plan()["toolchains"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_lock_of_version_1_is_read(project, plan, encoding):
    text = json.dumps(VERSION_1, indent=1) + "\n"
    (project / "jaxlib-builder.lock").write_text(text, encoding, newline="\r\n")
    lock = LibraryLock.read(project)
    assert lock.packages == (CondaPackage(**VERSION_1["packages"][0]),)
    assert {"libraries", "patchelf"} <= toolchains(plan)
    lock.write(project)
    assert (project / "jaxlib-builder.lock").read_text() == text


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< HEAD",
        json.dumps(VERSION_1 | {"schema": 2}),
        json.dumps(VERSION_1).replace("eigen-3", "../eigen-3"),
    ],
)
def test_a_damaged_lock_is_refused(project, run, text):
    (project / "jaxlib-builder.lock").write_text(text)
    done = run("--dry_run")
    assert (done.status, "requirements_update" in done.err) == (2, True)


@pytest.mark.parametrize("lock", [None, VERSION_1 | {"libraries": {"eigen": "*"}}])
def test_only_a_build_with_a_network_may_go_without_a_current_lock(project, run, lock):
    if lock:
        (project / "jaxlib-builder.lock").write_text(json.dumps(lock))
    assert "a build first solves eigen" in run("--dry_run").err
    assert (project / "jaxlib-builder.lock").exists() == bool(lock)
    commands = (["--offline"], ["release"], ["toolchains", "export", "--wheels=jaxlib", "b.tar"])
    for command in commands:
        done = run(*command)
        assert (done.status, "requirements_update" in done.err) == (2, True), command


@pytest.mark.parametrize(
    ("files", "fetched"),
    [
        ({"BUILD.bazel": '"openmp"'}, set()),
        ({"a/BUILD": '"@jaxlib_builder//libs:pybind11"'}, {"pybind11"}),
        ({"a.bzl": '["@jaxlib_builder//libs:" + n for n in ["openmp"]]'}, {"openmp"}),
        ({"a/BUILD": '"@jaxlib_builder//libs:openmp"', ".bazelignore": "a/\r\n"}, set()),
    ],
)
def test_a_supplied_library_is_fetched_once_it_is_named(project, plan, files, fetched):
    write_files(project, files)
    assert toolchains(plan) & {"openmp", "pybind11"} == fetched


@pytest.mark.parametrize(
    ("typed", "read"),
    [(" >= 3.4 , < 4", ">=3.4,<4"), (">=3.4 <4", ">=3.4,<4"), ("3.3  nompi_*", "3.3 nompi_*")],
)
def test_a_range_is_read_as_it_is_typed(tmp_path, typed, read):
    project = project_in(tmp_path, workspace=f'[tool.jaxlib_builder.libraries]\nfftw = "{typed}"')
    assert project.manifest.libraries == {"fftw": read}


def test_pkg_config_variables_are_filled_in():
    text = "prefix=/p\nincludedir = ${prefix}/include\r\nName: a\nCflags: -I${includedir}/a -DB=1"
    assert cflags_in(text) == ["-I/p/include/a", "-DB=1"]


@given(st.lists(st.text(" -=/'\"\\aID", min_size=1)))
def test_pkg_config_flags_are_read_as_a_shell_would(flags):
    assert cflags_in(f"Cflags: {shlex.join(flags)}\n") == flags


@pytest.mark.parametrize(
    ("license", "is_named"),
    [
        ("GPL-2.0-or-later", True),
        ("LGPL-2.1-or-later AND BSD-3-Clause", True),
        ("MPL-2.0", True),
        ("GNU General Public License v3", True),
        ("GPL-2.0-or-later OR LGPL-3.0-or-later", True),
        ("GPL-2.0-only OR BSD-3-Clause", False),
        ("GPL-3.0-only WITH GCC-exception-3.1", False),
        ("Apache-2.0 WITH LLVM-exception", False),
        ("Simplified BSD", False),
        ("", False),
    ],
)
def test_copyleft_is_told_from_other_licences(license, is_named):
    found = copyleft_in(wheel_sbom("a", "1", [Linked("b", "2", license, "")], []))
    assert found == ({"b 2": license} if is_named else {})
