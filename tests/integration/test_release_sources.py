"""Which files reach a kernel project's sdist and released wheels, with real git and Bazel."""

import json
import os
import shutil
import sys
import tarfile

import pytest
from packaging.version import Version

from jaxlib_builder.backend.sdist import write_sdist
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.host import Host
from jaxlib_builder.workspaces import find_workspace
from support import members_of
from support.processes import run
from support.projects import write_files, write_workspace
from support.releases import commit_all

BUILD = """
load("@jaxlib_builder//toolchains:defs.bzl", "ctypes_library", "kernel_wheels")

ctypes_library(
    name = "fit",
    path = "splines/libfit.so",
    srcs = glob(["kernels/*." + suffix for suffix in ("c", "h")]),
    deps = ["@outside//:headers"],
)

kernel_wheels(
    name = "wheel",
    srcs = glob(["splines/**"]),
    extensions = [":fit"],
    project = "pyproject.toml",
)
"""
WORKSPACE = """
load("@jaxlib_builder//toolchains:defs.bzl", "kernel_toolchains")

kernel_toolchains()

local_repository(name = "outside", path = "../outside")
"""
OUTSIDE = {
    "WORKSPACE": "",
    "BUILD": 'cc_library(name = "headers", hdrs = ["a.h"], visibility = ["//visibility:public"])',
    "a.h": "",
}
FILES = {
    "BUILD.bazel": BUILD,
    "WORKSPACE": WORKSPACE,
    ".bazelrc": "try-import %workspace%/.jax_configure.bazelrc\ntry-import %workspace%/local.rc\n",
    ".gitignore": "local*\n",
    "kernels/fit.c": "int fit(void) { return 1; }\n",
    "splines/__init__.py": "",
}
NAMED = 'sdist.include = ["local_named.h"]'


@pytest.fixture
def project(tmp_path):
    root = write_files(write_workspace(tmp_path.resolve() / "splines", workspace=NAMED), FILES)
    write_files(tmp_path / "outside", OUTSIDE)
    commit_all(root)
    return root


def builder(root, *arguments, **options):
    return run(sys.executable, "-m", "jaxlib_builder", *arguments, cwd=root, **options)


def release(root, *arguments, **options):
    return json.loads(
        builder(root, "release", "--json", "--no_smoke", *arguments, **options).stdout
    )


def sdist_names(root):
    with tarfile.open(write_sdist(find_workspace(root), Version("1.0"), root.parent)) as sdist:
        return {name.partition("/")[2] for name in sdist.getnames()}


def add_submodule(root):
    commit_all(module := write_files(root.parent / "module", ["a.h"]))
    run("git", "-c", "protocol.file.allow=always", "submodule", "add", module, cwd=root)
    run("git", "config", "--file=.gitmodules", "submodule.module.ignore", "all", cwd=root)
    commit_all(root)


def test_the_sdist_holds_what_is_tracked_or_named(project):
    add_submodule(project)
    write_files(project, [".env", "notes.txt", "module/token", "splines/local.py", "local_named.h"])
    others = {"PKG-INFO", "pyproject.toml", ".gitmodules", "module/a.h", "local_named.h"}
    assert sdist_names(project) == {*FILES, *others}


@pytest.mark.parametrize("name", ["splines/new.py", "kernels/new.h", "kernels/local.h", "LICENSE"])
def test_an_untracked_file_that_the_build_needs_is_refused(project, name):
    write_files(project, [name])
    with pytest.raises(RefusedError, match=f"needs {name}, which git does not track"):
        sdist_names(project)


def test_changes_that_git_is_told_to_hide_are_changes(project):
    add_submodule(project)
    run("git", "update-index", "--skip-worktree", "splines/__init__.py", cwd=project)
    assert SourceTree.read(project).changed == ()
    write_files(project, {"splines/__init__.py": "TOKEN = 1", "module/a.h": "int token;"})
    assert SourceTree.read(project).changed == ("module", "splines/__init__.py")


def test_refusals_come_before_the_build(project):
    write_files(project, {"local.rc": "build --copt=-DTOKEN=s3cret"})
    error = release(project, "--dry_run", status=2)["error"]
    assert error.endswith("would change the wheels: --copt=-DTOKEN.")

    write_files(project, {"local.rc": "build --jobs=1"})
    tagged = {"GITHUB_REF_TYPE": "tag", "GITHUB_REF_NAME": "v2.0"}
    variables = {k: v for k, v in os.environ.items() if k != "GITHUB_SHA"} | tagged
    assert "the tag v2.0" in release(project, "--dry_run", env=variables, status=2)["error"]


def test_a_release_holds_no_ignored_file_and_follows_all_that_it_read(project):
    def is_built(*flags):
        return release(project, "--bazel_options=--define=key=s3cret", *flags)["cells"][0]["built"]

    folder = project / "dist" / "release"
    secrets = ["splines/local_settings.py", "splines/local/a.txt", "splines/__pycache__/a.pyc"]
    write_files(project, [*secrets, "kernels/local_named.h"])
    try:
        assert is_built()
        (wheel,) = folder.glob("*.whl")
        shipped = [name for name in members_of(wheel) if name.startswith("splines/")]
        assert sorted(shipped) == ["splines/__init__.py", "splines/libfit.so"]
        manifest = (folder / "manifest.json").read_text()
        assert "s3cret" not in manifest
        assert str(Host.current().cache_dir) not in manifest

        assert not is_built()
        for name in ("../outside/a.h", "local.rc"):
            write_files(project, {name: "build --jobs=1" if name == "local.rc" else "// Edited."})
            assert is_built(), name
        write_files(project, {"kernels/local_named.h": "// Edited."})
        refused = release(project, "--bazel_options=--define=key=s3cret", status=2)
        assert "already holds splines 1.0, with other bytes" in refused["error"]
        assert not is_built("--force")

        # No Bazel file of the project names this one, so only Bazel can tell that it is read.
        (project.parent / "outside" / "a.h").unlink()
        (project.parent / "outside" / "a.h").symlink_to(project / "splines" / "local" / "a.txt")
        assert "reads splines/local/a.txt, which git" in release(project, status=2)["error"]
    finally:
        builder(project, "bazel", "clean", "--expunge")  # Also stops the server.
        shutil.rmtree(state_dir_of(project, Host.current()))
