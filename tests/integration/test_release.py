"""`release` with real Bazel and git, in a small workspace shaped like JAX's."""

import json
import shutil
import sys
from datetime import UTC, datetime

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import CHECKOUT, snapshot
from support.jax_shaped import BUILD, XLA_COMMIT, built_with, write_checkout
from support.processes import run
from support.releases import checked_manifest, commit_all, install_from_index

MATRIX = '[release]\npython_version = ["3.12", "3.13"]\naccelerators = ["cpu", "cuda13"]\n'
CELLS = ["cpu-py3.12", "cpu-py3.13", "cuda13-py3.12", "cuda13-py3.13"]
ONE_CELL = ("--accelerators=cpu", "--python_version=3.12")


def builder(root, *arguments, **options):
    return run(sys.executable, CHECKOUT / "build", *arguments, cwd=root, **options)


def release(root, *arguments, **options):
    """These wheels hold no code, so they cannot pass a smoke test."""
    done = builder(root, "release", "--json", "--no_smoke", *arguments, **options)
    return json.loads(done.stdout) | {"stderr": done.stderr}


def built(report):
    return [cell["name"] for cell in report["cells"] if cell["built"]]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = write_checkout(tmp_path_factory.mktemp("release").resolve() / "jax", BUILD)
    with (root / ".gitignore").open("a") as ignored:
        ignored.write("/jaxlib-builder.toml\n")
    with (root / "jaxlib" / "tools" / "BUILD.bazel").open("a") as tools:
        tools.write('load("//:rules.bzl", "flag")\n')
        tools.write('flag(name = "jaxlib_git_hash", build_setting_default = "")\n')
    commit_all(root)
    yield root
    builder(root, "bazel", "clean", "--expunge")  # Also stops the server.
    shutil.rmtree(state_dir_of(root, Host.current()))


@pytest.fixture
def jax(checkout):
    run("git", "clean", "--force", "-d", cwd=checkout)
    run("git", "checkout", ".", cwd=checkout)
    shutil.rmtree(checkout / "dist", ignore_errors=True)
    (checkout / "jaxlib-builder.toml").write_text(MATRIX)
    return checkout


def test_a_failed_release_publishes_nothing_and_resumes(jax, tmp_path):
    shutil.rmtree(state_dir_of(jax, Host.current()) / "release", ignore_errors=True)
    fault = '[release.cuda13]\nbazel_options = ["--define=fault=fail"]'
    (jax / "jaxlib-builder.toml").write_text(MATRIX + fault)
    assert "the real cause" in release(jax, status=1)["stderr"]
    assert not (jax / "dist").exists()

    (jax / "jaxlib-builder.toml").write_text(MATRIX)
    resumed = release(jax, "--jobs=1", "--remote_header=key=s3cret")
    assert built(resumed) == CELLS[2:]
    assert "options differ" not in resumed["stderr"]
    folder = jax / "dist" / "release"
    manifest = checked_manifest(folder)
    assert manifest["commit"] == run("git", "rev-parse", "HEAD", cwd=jax).stdout.strip()
    assert (manifest["version"], manifest["complete"]) == ("0.11.1", True)
    assert [file["name"].partition("-")[0] for file in manifest["files"]] == [
        *("jax", "jax", "jax_cuda13_pjrt", "jax_cuda13_plugin", "jax_cuda13_plugin"),
        *("jaxlib", "jaxlib"),
    ]
    assert "--config=cuda13" in manifest["cells"][-1]["options"]
    commit_flag = f"--//jaxlib/tools:jaxlib_git_hash={manifest['commit']}"
    assert commit_flag in manifest["cells"][0]["options"]
    assert len(manifest["cells"][0]["toolchains"][0]["sha256"]) == 64
    assert "s3cret" not in json.dumps(manifest)
    assert str(Host.current().cache_dir) not in json.dumps(manifest)
    assert XLA_COMMIT in (folder / "sbom.cdx.json").read_text()
    for jaxlib in folder.glob("jaxlib-*"):
        assert "build_cuda_with_nvcc" not in built_with(jaxlib)["defines"]

    wanted = ("--python-version=3.13", "jax", "jaxlib", "jax-cuda13-plugin")
    installed = install_from_index((folder / "simple").as_uri(), tmp_path, *wanted)
    assert installed == ["jax-0.11.1", "jax_cuda13_plugin-0.11.1", "jaxlib-0.11.1"]

    before = snapshot(folder)
    assert built(release(jax)) == []
    assert f"pip install {folder}/jax-0.11.1-" in builder(jax, "release", "--no_smoke").stdout
    assert snapshot(folder) == before


def test_cells_built_apart_make_the_same_folder(jax):
    release(jax)
    whole = snapshot(jax / "dist" / "release")
    # Not ignored by git, and yet no uncommitted change for the runs that follow.
    assert release(jax, "--only=cuda13", "--output_path=parts/a")["missing"] == CELLS[:2]
    release(jax, "--only=cpu", "--output_path=parts/b")
    release(jax, "--merge=parts", "--output_path=merged")
    assert snapshot(jax / "merged") == whole
    assert release(jax, "--only=cpu", "--output_path=parts/a")["missing"] == []
    assert snapshot(jax / "parts" / "a") == whole


def test_versions(jax):
    def version(flag):
        return release(jax, *ONE_CELL, flag)["version"]

    days = [datetime.now(UTC)]
    nightly = version("--wheel_type=nightly")
    assert nightly in [f"0.11.1.dev{day:%Y%m%d}" for day in (*days, datetime.now(UTC))]
    assert version("--wheel_version_suffix=rc1") == "0.11.1rc1"
    commit, day = run("git", "show", "-s", "--format=%H %as", cwd=jax).stdout.split()
    stamp = f".dev{day.replace('-', '')}+{commit.lstrip('0')[:9]}"
    assert version("--wheel_type=custom") == f"0.11.1{stamp}"
    manifest = checked_manifest(jax / "dist" / "release")
    assert [each["version"] for each in manifest["other_releases"]] == ["0.11.1rc1", nightly]


@pytest.mark.thorough
def test_a_candidate_that_came_out_as_the_release_is_not_published(jax):
    dropped = "--repo_env=ML_WHEEL_VERSION_SUFFIX"  # Takes it from the environment, which lacks it.
    (jax / "jaxlib-builder.toml").write_text(f'[release.cpu]\nbazel_options = ["{dropped}"]')
    error = release(jax, "--python_version=3.12", "--wheel_version_suffix=rc1", status=1)["error"]
    assert "should have the version 0.11.1rc1" in error


@pytest.mark.parametrize("name", ["jaxlib/source.cc", "untracked.txt"])
def test_a_release_of_a_dirty_tree_is_refused(jax, name):
    (jax / name).write_text("changed")
    error = release(jax, "--skip_checks", "--wheel_version_suffix=rc1", status=2)["error"]
    assert f"dirty, with uncommitted changes in {name}" in error


@pytest.mark.thorough
def test_a_nightly_of_a_dirty_tree_is_redone_when_it_changes_again(jax):
    nightly = (*ONE_CELL, "--wheel_type=nightly", "--wheel_build_date=2026-01-31")
    for text, expected in (("one", CELLS[:1]), ("one", []), ("two", CELLS[:1])):
        (jax / "jaxlib" / "source.cc").write_text(text)
        report = release(jax, *nightly)
        assert built(report) == expected
        assert "warning: The tree" in report["stderr"]


@pytest.mark.parametrize(
    "flag", ["--target_cpu_features=native", "--bazel_options=--copt=-O2 -march=native"]
)
def test_a_release_for_this_cpu_alone_is_refused(jax, flag):
    assert "native CPU features" in release(jax, flag, status=2)["error"]


def test_a_set_that_fails_its_smoke_test_is_not_published(jax):
    done = builder(jax, "release", *ONE_CELL, status=1)
    assert "[smoke]" in done.stderr
    assert not (jax / "dist").exists()


@pytest.mark.thorough
def test_a_dry_run_writes_nothing(jax):
    state = state_dir_of(jax, Host.current()) / "release"
    before = snapshot(state), snapshot(jax / ".git")
    assert [cell["name"] for cell in release(jax, "--dry_run")["cells"]] == CELLS
    assert (snapshot(state), snapshot(jax / ".git")) == before
    assert not (jax / "dist").exists()


def test_an_ignored_file_that_the_build_loads_is_refused(jax):
    (jax / ".git" / "info" / "exclude").write_text("/rules.bzl\n")
    run("git", "rm", "--cached", "rules.bzl", cwd=jax)
    try:
        error = release(jax, *ONE_CELL, "--wheel_type=nightly", status=2)["error"]
    finally:
        run("git", "reset", cwd=jax)
    assert "reads rules.bzl, which git does not track" in error
