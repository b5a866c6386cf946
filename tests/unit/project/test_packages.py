"""Which files of a project go into its wheel and its sdist. No git answers in a unit test."""

import json
import tarfile
import tomllib

import pytest
from packaging.version import Version

from jaxlib_builder.backend.sdist import write_sdist
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project.repository import ProjectRepository
from jaxlib_builder.workspaces import find_workspace
from support.projects import project_in, write_files, write_workspace


def shipped(root, workspace=""):
    packages = project_in(root, workspace=workspace).packages
    assert packages.problems == ()
    return packages.files


def faults(root, workspace=""):
    return " ".join(
        each.message for each in project_in(root, workspace=workspace).packages.problems
    )


@pytest.mark.parametrize(
    "source",
    ["src/splines/__init__.py", "python/splines/a.py", "splines/a.py", "splines.py"],
)
def test_the_default_package_is_named_after_the_project(tmp_path, source):
    write_files(tmp_path, [source])
    assert shipped(tmp_path) == {source.removeprefix("src/").removeprefix("python/"): source}


def test_a_folder_of_cxx_with_the_projects_name_is_not_its_package(tmp_path):
    write_files(tmp_path, ["src/splines/a.cc", "python/splines/__init__.py"])
    assert list(shipped(tmp_path).values()) == ["python/splines/__init__.py"]


def test_every_file_ships_unless_ignored_hidden_compiled_or_excluded(tmp_path):
    kept = ["__init__.py", "py.typed", "_cpu.pyi", "data/é 100%.json", "tests/keep.txt", "BUILD"]
    left = ["token.py", ".env", ".cache/a.py", "a.cu", "a.hpp", "__pycache__/a.pyc", "tests/a.py"]
    write_files(tmp_path / "src" / "splines", kept + left)
    write_files(tmp_path, {".gitignore": "token.py\r\n"})
    files = shipped(tmp_path, 'exclude = ["**/tests/*", "!keep.txt"]')
    assert sorted(files) == sorted(f"splines/{name}" for name in kept)


def test_include_ships_what_would_be_left_out_and_exclude_wins(tmp_path):
    write_files(tmp_path / "splines", ["a.h", "b.h", "made.bin", ".hidden/c", "d.cc"])
    write_files(tmp_path, {".gitignore": "*.bin"})
    table = 'include = ["*.h", "*.bin", ".hidden"]\nexclude = "b.h"'
    assert list(shipped(tmp_path, table)) == [
        "splines/.hidden/c",
        "splines/a.h",
        "splines/made.bin",
    ]


@pytest.mark.parametrize("spelling", ["lib/one", "./lib/one/", "lib\\\\one", " lib//one"])
def test_packages_are_any_folders_and_modules(tmp_path, spelling):
    write_files(tmp_path, ["lib/one/a.py", "two/b.py", "three.py", "other.py"])
    files = shipped(tmp_path, f'packages = ["{spelling}", "two", "three.py"]')
    assert files == {"one/a.py": "lib/one/a.py", "two/b.py": "two/b.py", "three.py": "three.py"}


@pytest.mark.parametrize("pattern", ["src/splines/tests", "splines/tests/", r"src\splines\tests"])
def test_a_pattern_is_a_path_in_the_workspace_or_in_the_wheel(tmp_path, pattern):
    write_files(tmp_path / "src" / "splines", ["a.py", "tests/b.py"])
    assert list(shipped(tmp_path, f"exclude = ['{pattern}']")) == ["splines/a.py"]
    assert "'splines/test' in" in faults(tmp_path, "exclude = ['splines/test']")


@pytest.mark.parametrize("pattern", ["a.json, b.json", "!", "[z-a]"])
def test_what_is_no_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(RefusedError, match="has the pattern"):
        project_in(tmp_path, workspace=f"exclude = '{pattern}'")


def test_files_are_not_guessed_where_git_fails(tmp_path):
    write_files(tmp_path, [".git/HEAD", "project/splines.py"])
    with pytest.raises(RefusedError, match="git cannot list"):
        project_in(tmp_path / "project")


def test_a_link_is_followed_inside_the_workspace(tmp_path):
    write_files(tmp_path, {"splines/a.py": "", "data/b": "", "data/c": "", ".gitignore": "c"})
    (tmp_path / "splines" / "tables").symlink_to("../data")
    assert list(shipped(tmp_path)) == ["splines/a.py", "splines/tables/b"]


@pytest.mark.parametrize(
    ("target", "fault"),
    [("../../secret", "outside the workspace"), (".", "that holds it"), ("gone", "neither a file")],
)
def test_any_other_link_is_refused(tmp_path, target, fault):
    write_files(tmp_path, ["secret", "project/splines/a.py"])
    (tmp_path / "project" / "splines" / "link").symlink_to(target)
    assert fault in faults(tmp_path / "project")
    assert list(shipped(tmp_path / "project", 'exclude = ["link"]')) == ["splines/a.py"]


@pytest.mark.parametrize(
    ("packages", "fault"),
    [
        ('"gone"', "does not exist"),
        ('"../a"', "not inside the workspace"),
        ('"."', "not inside the workspace"),
        ('"my-package"', "cannot import"),
        ('"notes.txt"', "cannot import"),
        ('"jax"', "replace a part of JAX"),
        ('"a", "b/a.py"', "same name as a"),
        ('"a", "a/sub"', "overlaps a"),
        ('"src"', "holds packages and is not one"),
        ('"cxx"', "No file of the package cxx"),
    ],
)
def test_a_package_that_cannot_work_is_named(tmp_path, packages, fault):
    write_files(tmp_path, ["my-package/a.py", "notes.txt", "jax/a.py", "cxx/a.c"])
    write_files(tmp_path, ["a/a.py", "a/sub/b.py", "b/a.py", "src/c/d.py"])
    assert fault in faults(tmp_path, f"packages = [{packages}]")


def test_a_project_without_its_default_package_must_say_so(tmp_path):
    assert "no package named splines" in faults(tmp_path)
    assert shipped(tmp_path, "packages = []") == {}


def test_every_fault_is_reported_at_once(run, tmp_path):
    project = 'dynamic = ["version"]\nreadme = "GONE.md"\nrequires-python = "three"'
    table = 'packages = ["gone"]\noldest_jaxlib = 0.10\nexlude = []\n'
    table += "[tool.jaxlib-builder.libraries]\neigen = 3.4"
    done = run(f"--workspace={write_workspace(tmp_path / 'p', project=project, workspace=table)}")
    assert done.status == 2
    expected = ["GONE.md", "requires-python", "leaves version dynamic", "'gone', which does not"]
    expected += ["oldest_jaxlib = 0.1", "Did you mean exclude?", "'eigen' = 3.4"]
    assert [text for text in expected if text not in done.err] == []


def test_bazels_view_follows_the_files_and_is_otherwise_left_alone(tmp_path):
    root, folder = write_files(tmp_path / "p", ["splines/a.py", "LICENSE.txt"]), tmp_path / "view"

    def staged():
        ProjectRepository(folder, project_in(root), Version("1.0")).ensure()
        files = json.loads((folder / "project.json").read_text())["for_bazel"]["files"]
        return {place: (folder / link).resolve() for link, place in files.items()}

    assert staged() == {"splines/a.py": root / "splines" / "a.py"}
    assert (folder / "metadata" / "LICENSE.txt").resolve() == root / "LICENSE.txt"
    (folder / "mark").touch()
    staged()
    assert (folder / "mark").exists()
    (root / "splines" / "a.py").rename(root / "splines" / "b c.py")
    assert staged() == {"splines/b%20c.py": root / "splines" / "b c.py"}


def test_bazel_is_told_which_ignored_files_a_glob_may_not_ship(tmp_path):
    root = write_files(tmp_path / "p", ["splines/a.py", "splines/local/a", "splines/local/b"])
    build = 'f(srcs = ["splines/local/a"], includes = ["splines/local"])  # "splines/local/b"'
    write_files(root, {".gitignore": "local*", "data/b": "", "data/local": "", "BUILD": build})
    (root / "splines" / "tables").symlink_to("../data")
    ProjectRepository(tmp_path / "view", project_in(root), Version("1.0")).ensure()
    listing = json.loads((tmp_path / "view" / "project.json").read_text())["for_bazel"]
    assert listing["ignored"] == ["data/local", "splines/local", "splines/tables/local"]
    assert listing["named"] == ["splines/local/a"]


def sdist_of(root, folder):
    with tarfile.open(write_sdist(find_workspace(root), Version("1.0"), folder)) as sdist:
        sdist.extractall(folder, filter="data")
        return {name.partition("/")[2] for name in sdist.getnames()}


def test_the_sdist_takes_patterns_and_gives_the_same_wheel(tmp_path):
    root = write_files(tmp_path / "p", ["splines/a.py", "splines/b.bin", "out/c.h", "out/d.h"])
    write_files(root, {".gitignore": "*.bin\nout\n*.lock", "jaxlib-builder.lock": "{}"})
    write_files(root, ["docs/big.pdf", "LICENSE"])
    table = 'include = ["*.bin"]\nsdist.include = ["out/c.h"]\n'
    table += 'sdist.exclude = ["docs", "[LW]*", "*.py"]'
    files = shipped(root, table)
    assert sdist_of(root, tmp_path / "out") == {
        *("PKG-INFO", "WORKSPACE", "pyproject.toml", "LICENSE"),
        *("jaxlib-builder.lock", "splines/a.py", "splines/b.bin", "out/c.h"),
    }
    assert shipped(tmp_path / "out" / "splines-1.0") == files


def test_without_git_hidden_files_stay_out_of_the_sdist(tmp_path):
    root = write_files(tmp_path / "p", ["splines.py", ".env", ".aws/key", ".bazelrc", ".named"])
    write_workspace(root, workspace='sdist.include = [".named"]')
    assert {name for name in sdist_of(root, tmp_path) if name[0] == "."} == {".bazelrc", ".named"}


@pytest.mark.parametrize("target", ["../secret", ".env"])
def test_a_link_brings_no_other_file_into_the_sdist_unless_named(tmp_path, target):
    root = write_workspace(write_files(tmp_path / "p", ["splines.py", ".env", "../secret"]))
    (root / "link").symlink_to(target)
    with pytest.raises(RefusedError, match=f"link links to {target}"):
        sdist_of(root, tmp_path / "out")
    write_workspace(root, workspace='sdist.include = ["link"]')
    assert "link" in sdist_of(root, tmp_path / "out")


def test_a_link_brings_no_ignored_file_into_the_wheel(tmp_path):
    write_files(tmp_path, {"splines/a.py": "", "token": "", ".gitignore": "/token"})
    (tmp_path / "splines" / "link").symlink_to("../token")
    assert "which git ignores" in faults(tmp_path)
    assert "splines/link" in shipped(tmp_path, 'include = ["link"]')


@pytest.mark.parametrize("backend", ["jaxlib_builder.backend", "another"])
def test_the_sdist_asks_no_index_for_this_tool(tmp_path, backend):
    root = write_workspace(write_files(tmp_path / "p", ["splines.py"]))
    with (root / "pyproject.toml").open("a") as file:
        file.write('[build-system]\nrequires = ["Jaxlib_Builder>=0.1"]\n')
        file.write(f'build-backend = "{backend}"')
    sdist_of(root, tmp_path)
    document = tomllib.loads((tmp_path / "splines-1.0" / "pyproject.toml").read_text())
    (requirement,) = document["build-system"]["requires"]
    assert requirement.startswith("jaxlib-builder @ ")


def test_a_submodule_that_is_not_checked_out_is_named(tmp_path, monkeypatch):
    root = write_workspace(write_files(tmp_path / "p", ["splines/a.py"]))
    (root / "eigen").mkdir()
    monkeypatch.setattr(
        "jaxlib_builder.system.process.ask", lambda *_, **__: "eigen\0splines/a.py\0"
    )
    with pytest.raises(RefusedError, match="eigen is not checked out"):
        sdist_of(root, tmp_path / "out")
    assert "is a submodule" in faults(root, 'packages = ["eigen"]')
