"""Real Bazel, of each generation's own version, in small workspaces shaped like JAX's."""

import hashlib
import json
import os
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import CHECKOUT, snapshot
from support.jax_shaped import BUILD, GENERATIONS, RUN, built_with, write_checkout
from support.processes import run

TRIO = "--wheels=jaxlib,jax-cuda-plugin,jax-cuda-pjrt"
AWKWARD = """a b $ORIGIN $(x) | ; 'single' "double" \\ #"""


@dataclass
class Jax:
    root: Path
    generation: str

    def run(self, *arguments, **options):
        return run(sys.executable, CHECKOUT / "build", *arguments, cwd=self.root, **options)

    def build(self, *arguments, **options):
        has_python = any(str(each).startswith("--python_version") for each in arguments)
        python = () if has_python else ("--python_version=3.12",)
        done = self.run("--json", *python, *arguments, **options)
        return json.loads(done.stdout) | {"stderr": done.stderr}


@pytest.fixture(scope="module", params=GENERATIONS)
def shared_checkout(request, tmp_path_factory):
    # Bazel 6 refuses a workspace with a space in its path.
    name = "$checkout's" if request.param == RUN else "a $checkout's folder"
    root = tmp_path_factory.mktemp("jax").resolve() / name
    jax = Jax(write_checkout(root, request.param), request.param)
    yield jax
    jax.run("bazel", "clean", "--expunge")  # Also stops the server.
    shutil.rmtree(state_dir_of(root, Host.current()))


@pytest.fixture
def jax(shared_checkout):
    shutil.rmtree(shared_checkout.root / "dist", ignore_errors=True)
    return shared_checkout


def newest_in_ci(test):
    older = [pytest.param(each, marks=pytest.mark.thorough) for each in GENERATIONS[:-1]]
    return pytest.mark.parametrize("shared_checkout", [*older, BUILD], indirect=True)(test)


def names(folder):
    return sorted(path.name.partition("-")[0] for path in folder.iterdir())


def test_wheels_are_built_together_under_the_same_options(jax):
    report = jax.build(TRIO)
    assert names(jax.root / "dist") == ["jax_cuda12_pjrt", "jax_cuda12_plugin", "jaxlib"]
    verbs = [next(w for w in command if w in ("build", "run")) for command in report["commands"]]
    assert verbs == ["build", *["run"] * (0 if jax.generation == BUILD else 3)]
    first, *others = (built_with(wheel["path"])["defines"] for wheel in report["wheels"])
    assert others == [first, first]
    assert {"avx_posix", "mkl_open_source_only", "build_cuda_with_nvcc"} <= first.keys()
    assert first["stubs"] == ("no" if jax.generation == RUN else "yes")
    log = (state_dir_of(jax.root, Host.current()) / "bazel.log").read_text()
    assert "expanded more than once" not in log


def test_text_stays_text_and_changed_options_are_named(jax, tmp_path):
    jax.build("--configure_only")
    output = tmp_path / AWKWARD
    report = jax.build(f"--bazel_options=--define=text={AWKWARD}", f"--output_path={output}")
    (wheel,) = output.iterdir()
    assert built_with(wheel)["defines"]["text"] == AWKWARD
    assert f"added --define=text={AWKWARD}" in report["stderr"]


@newest_in_ci
def test_only_this_builds_wheels_are_published(jax, tmp_path):
    jax.build()
    jax.build("--python_version=3.13", f"--output_path={tmp_path}")
    assert [path.name.split("-")[2] for path in tmp_path.iterdir()] == ["cp313"]


@newest_in_ci
def test_a_matrix_gives_one_copy_of_a_wheel_that_suits_every_python(jax):
    jax.build("--wheels=jaxlib,cuda-pjrt", "--python_version=3.12,3.13")
    tags = sorted(path.name.split("-")[2] for path in (jax.root / "dist").iterdir())
    assert tags == ["cp312", "cp313", "py3"]


def test_editable_folders_stand_side_by_side_and_keep_what_others_put_there(jax):
    jax.build(TRIO, "--editable")
    dist = jax.root / "dist"
    (dist / "jaxlib" / "notes.txt").write_text("mine")
    report = jax.build(TRIO, "--editable", "--disable_mkl_dnn")
    folders = [Path(wheel["path"]) for wheel in report["wheels"]]
    assert (
        sorted(folders)
        == sorted(dist.iterdir())
        == sorted(p.parent for p in dist.rglob("setup.py"))
    )
    assert "mkl_open_source_only" not in built_with(dist / "jaxlib")["defines"]
    assert (dist / "jaxlib" / "notes.txt").read_text() == "mine"


def test_a_failing_target_shows_its_cause_and_publishes_nothing(jax):
    report = jax.build(TRIO, "--bazel_options=--define=fault=fail", status=1)
    assert "the real cause" in report["stderr"]
    assert "Traceback" not in report["stderr"]
    assert not (jax.root / "dist").exists()


def test_a_target_that_makes_no_wheel_fails_though_an_old_one_is_there(jax):
    jax.build(TRIO)
    before = snapshot(jax.root / "dist")
    report = jax.build(TRIO, "--bazel_options=--define=fault=nothing", status=1)
    assert "made 0 wheels, and jax-cuda-plugin needs one" in report["error"]
    assert snapshot(jax.root / "dist") == before


@newest_in_ci
def test_a_plugin_without_gpu_code_is_not_published(jax):
    report = jax.build(TRIO, "--bazel_options=--define=fault=no_gpu_code", status=1)
    assert "holds no GPU code" in report["stderr"]
    assert not (jax.root / "dist").exists()


@newest_in_ci
def test_a_build_publishes_under_the_true_tag_and_a_release_refuses(jax):
    asked = (TRIO, "--bazel_options=--define=fault=new_glibc")
    release = ("release", "--python_version=3.12", "--wheel_type=nightly", "--no_smoke")
    assert "true tag is manylinux_2_34" in jax.run(*release, *asked, status=1).stderr
    report = jax.build(*asked)
    assert "is published as manylinux_2_34_x86_64" in report["stderr"]
    published = [Path(wheel["path"]) for wheel in report["wheels"]]
    assert sorted(published) == sorted((jax.root / "dist").iterdir())
    tags = [path.stem.rpartition("-")[2] for path in published]
    assert tags == ["manylinux2014_x86_64", *["manylinux_2_34_x86_64"] * 2]


@newest_in_ci
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("WORKSPACE", "utf-8-sig"),
        ("jaxlib/tools/BUILD.bazel", "utf-8-sig"),
        ("rules.bzl", "utf-16"),
    ],
)
def test_a_byte_order_mark_is_named_with_its_file(jax, name, encoding):
    path = jax.root / name
    text = path.read_text()
    path.write_text(text, encoding=encoding)
    try:
        error = jax.build(status=1)["error"]
    finally:
        path.write_text(text)
    assert f"{path} starts with a" in error
    assert "byte order mark" in error


@newest_in_ci
def test_a_missing_download_is_named_and_that_file_in_a_distdir_serves(jax, tmp_path):
    (tmp_path / "dep").mkdir()
    (tmp_path / "dep" / "BUILD").touch()
    (tmp_path / "dep" / "defs.bzl").write_text("VALUE = 1\n")
    archive = Path(shutil.make_archive(tmp_path / "packed", "tar", tmp_path / "dep"))
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    workspace = jax.root / "WORKSPACE"
    before = workspace.read_text()
    uncached = "--bazel_options=--repository_cache="
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}/v1/dep%201.tar"
        workspace.write_text(
            f'{before}load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
            f'http_archive(name = "dep", sha256 = "{sha256}",'
            f' url = "http://me:hunter2@{place}?token=hunter3")\n'
            'load("@dep//:defs.bzl", "VALUE")\n'
        )
        try:
            offline = jax.build("--offline", uncached, status=1)
            allowed = ["--noexperimental_repository_disable_download"]
            allowed += ["--http_connector_attempts=1"] * (jax.generation != RUN)
            flags = (uncached, *(f"--bazel_options={option}" for option in allowed))
            unreachable = jax.run("toolchains", "fetch", *flags, status=1).stderr
            for said in (offline["stderr"], unreachable):
                assert f"    http://<hidden>@{place}?token=<hidden>\n    sha256 {sha256}\n" in said
                assert "hunter" not in said
            assert not (state_dir_of(jax.root, Host.current()) / "repository_rules.log").exists()

            name = offline["advice"].splitlines()[1].split()[0]
            archive.rename(tmp_path / name)
            jax.build("--offline", uncached, f"--bazel_options=--distdir={tmp_path}")
        finally:
            workspace.write_text(before)
    assert names(jax.root / "dist") == ["jaxlib"]


def test_a_release_has_a_bare_version_and_another_beside_it_is_named(jax):
    (jax.root / "dist").mkdir()
    (jax.root / "dist" / "jaxlib-0.1-py3-none-any.whl").touch()
    report = jax.build("--wheel_type=release")
    assert "also holds jaxlib-0.1." in report["stderr"]
    (wheel,) = report["wheels"]
    assert Path(wheel["path"]).name.split("-")[1].replace(".", "").isdigit()


@newest_in_ci
def test_the_pure_wheel_comes_with_its_sdist(jax):
    if jax.generation == RUN:
        assert "//:jax_wheel" in jax.build("--wheels=jax", status=2)["error"]
        return
    report = jax.build("--wheels=jax,jaxlib,cuda-plugin", "--use_new_wheel_build_rule")
    assert names(jax.root / "dist") == ["jax", "jax", "jax_cuda12_plugin", "jaxlib"]
    assert len(report["commands"]) == 2
    assert Path(*report["sdists"]).is_file()


@newest_in_ci
def test_rocm_targets_reach_the_rules_from_plain_bazel_too(jax):
    arguments = ("--wheels=rocm-plugin", "--rocm_amdgpu_targets=gfx1100", "--skip_checks")
    report = jax.build(*arguments)
    given = built_with(report["wheels"][0]["path"])
    assert (given["defines"]["rocm"], given["variables"]["TF_ROCM_AMDGPU_TARGETS"]) == (
        "on",
        "gfx1100",
    )
    plain = run(*report["commands"][0], cwd=jax.root).stderr
    assert "discarding analysis cache" not in plain
    assert "1 process: 1 internal" in plain


@newest_in_ci
def test_holding_the_cuda_options_makes_alternating_free(jax):
    jax.build(TRIO)
    report = jax.build("--wheels=jaxlib", "--keep_cuda_options")
    assert report["actions"]["executed"] == 0
    assert "options differ" not in report["stderr"]


@pytest.mark.parametrize("shared_checkout", [BUILD], indirect=True)
def test_another_path_rebuilds_nothing_until_it_is_asked_for(jax, tmp_path):
    def shell(folder, **more):
        return {"env": {**os.environ, "PATH": f"{tmp_path / folder}:{os.environ['PATH']}", **more}}

    first, activated = shell(f"é {AWKWARD}"), shell("env", LD_LIBRARY_PATH=str(tmp_path))
    uncached, idle = "--disk_cache=", "1 process: 1 internal"
    plain = jax.build("--configure_only", "--refresh_path", uncached, **first)["commands"][0]

    # As build.py runs it: with the same options, and whatever PATH the shell has.
    rc = jax.root / ".jax_configure.bazelrc"
    rc.write_text("".join(x for x in rc.read_text().splitlines(True) if "client_env" not in x))
    run(*plain, cwd=jax.root, **first)
    for variables in (first, activated):
        report = jax.build(uncached, **variables)
        assert report["actions"]["executed"] == 0
    assert "Keeping the PATH and LD_LIBRARY_PATH" in report["stderr"]
    assert idle in run(*plain, cwd=jax.root, **shell("another")).stderr
    assert idle in jax.run("bazel", "build", plain[-1], **activated).stderr

    for variables in (activated, {}):
        assert jax.build(uncached, "--refresh_path", **variables)["actions"]["executed"] == 1
    assert "environment variable PATH changed" in jax.run("explain").stdout


@newest_in_ci
def test_requirements_update_runs_the_checkouts_target(jax):
    jax.run("requirements_update", "--python_version=3.11")
    assert (jax.root / "build" / "requirements_lock_3_11.txt").read_text() == "updated\n"
