"""What each change compiles, by Bazel's own log. No disk cache answers unless a test says so."""

import json
import os
import re
import shutil
import sys

import pytest

from jaxlib_builder.settings.host import Host
from support import copy_checkout, thorough
from support.clone import toolchain
from support.processes import run
from support.rocm import rocm_path
from support.servers import two_workers
from support.small import CPU, DEVICE, GPU, make_small, small_clone, touched_up

RUNTIME = [f"plugins/runtime/{name}.cc" for name in ("lazy_library", "module", "startup")]
HIP_STUBS = ["toolchains/rocm/lazy_runtime.cc", "toolchains/vendor/python_path.cc"]
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15", "3.13-ft", "3.14-ft"]
CUDA, ROCM = "jax-cuda-plugin", "jax-rocm-plugin"


def flags(*more, wheels=("jaxlib", CUDA, ROCM)):
    """Each of `more` replaces the usual flag of its name, to which it might otherwise add."""
    usual = (
        f"--wheels={','.join(wheels)}",
        "--python_version=3.12",
        "--cuda_compute_capabilities=sm_80",
        f"--rocm_path={rocm_path()}",
        "--rocm_amdgpu_targets=gfx90a",
        "--disk_cache=",
    )
    given = {flag.partition("=")[0] for flag in more}
    return (*(flag for flag in usual if flag.partition("=")[0] not in given), *more)


@pytest.fixture(scope="module")
def disk_cache(tmp_path_factory):
    """It holds what the first builds made."""
    return f"--disk_cache={tmp_path_factory.mktemp('disk')}"


@pytest.fixture(scope="module")
def history(tmp_path_factory, disk_cache):
    """A clone, and the reports of adding one wheel at a time to it."""
    with small_clone(tmp_path_factory.mktemp("small")) as clone:
        steps = (("jaxlib", CUDA, ROCM)[:count] for count in (1, 2, 3))
        yield clone, [clone.build(*flags(disk_cache, wheels=wheels)) for wheels in steps]


@pytest.fixture
def small(history, disk_cache):
    """The clone, up to date, whatever the last test did to it."""
    history[0].build(*flags(disk_cache))
    return history[0]


def explained(clone):
    return clone.run("explain").stdout


def test_adding_a_plugin_compiles_only_its_sources(history):
    cpu, cuda, rocm = history[1]
    assert cpu["actions"]["compiled"] == sorted(RUNTIME + CPU)
    assert cuda["actions"]["compiled"] == GPU
    assert rocm["actions"]["compiled"] == GPU + HIP_STUBS
    assert rocm["wheels"][:2] == cuda["wheels"]
    assert cuda["wheels"][:1] == cpu["wheels"]


def test_dropping_plugins_and_back_compiles_nothing(small):
    for wheels in (["jaxlib"], [ROCM], ["jaxlib", CUDA, ROCM]):
        assert small.compiled(*flags(wheels=wheels)) == []


def test_no_change_and_a_touched_file_run_nothing(small):
    assert small.build(*flags())["actions"]["executed"] == 0
    for source in (*CPU, *GPU, "small/BUILD.bazel"):
        (small.root / source).touch()
    assert small.build(*flags())["actions"]["executed"] == 0
    assert "ran nothing" in explained(small)


def test_plain_bazel_keeps_the_results_and_the_analysis(small):
    bazel = toolchain("bazel", "7.7.1")
    plain = (bazel / "bin" / "bazel-real", f"--install_base={bazel / 'install_base'}")
    targets = (f"//small:{backend}_wheel" for backend in ("cpu", "cuda", "rocm"))
    said = run(*plain, "build", *targets, cwd=small.root).stderr
    assert re.search(r"INFO: 1 process: .*1 internal", said), said
    assert "(0 packages loaded, 0 targets configured)" in said
    assert "discarding analysis cache" not in said


def test_another_stamp_compiles_nothing(small):
    report = small.build(*flags("--wheel_type=nightly", "--wheel_build_date=2030-01-02"))
    assert report["actions"]["compiled"] == []
    assert all("1.0.dev20300102" in wheel["path"] for wheel in report["wheels"])
    assert "ML_WHEEL_TYPE=nightly" in explained(small)


@pytest.mark.parametrize(
    ("flag", "changed"),
    [("--cuda_compute_capabilities=sm_86", 1), ("--rocm_amdgpu_targets=gfx942", 2)],
)
def test_other_architectures_compile_one_vendors_device_code(small, history, flag, changed):
    report = small.build(*flags(flag))
    assert report["actions"]["compiled"] == [DEVICE]
    same = [a == b for a, b in zip(report["wheels"], history[1][-1]["wheels"], strict=True)]
    assert same == [index != changed for index in range(3)]
    assert re.search(f"option changed from .*(sm_80|gfx90a).* to .*{flag[-5:]}", explained(small))


@pytest.mark.parametrize("form", [None, *thorough("binary", "json")])
def test_an_edit_compiles_its_source_whichever_log_the_user_asks_for(small, tmp_path, form):
    files = {f"execution_log_{form}_file": "log", "build_event_json_file": "events"} if form else {}
    options = [f"--bazel_options=--{name}={tmp_path / file}" for name, file in files.items()]
    with touched_up(small):
        assert small.compiled(*flags(*options)) == [CPU[0]]
    assert all((tmp_path / file).stat().st_size for file in files.values())
    causes = json.loads(small.run("explain", "--json").stdout)["causes"]
    assert (causes[0]["kind"], causes[0]["name"]) == ("file", CPU[0])


@pytest.fixture(scope="module")
def elsewhere(history, disk_cache, tmp_path_factory):
    """The reports of a second clone with a store of its own, and each worker's count of jobs."""
    folder, usual, builds = tmp_path_factory.mktemp("elsewhere").resolve(), flags(), {}
    (folder / "cache").mkdir()
    for name in ("downloads", "environments"):
        (folder / "cache" / name).symlink_to(Host.current().cache_dir / name)
    with two_workers(folder) as (near, far), pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXLIB_BUILDER_CACHE_DIR", str(folder / "cache"))
        with small_clone(folder) as clone:
            builds["disk"] = clone.build(*usual, disk_cache)
            builds["again"] = clone.build(*usual)
            clone.bazel("clean")
            builds["executor"] = clone.build(*usual, f"--remote_executor={near.url}", "--jobs=3")
            clone.bazel("clean")
            builds["remote cache"] = clone.build(*usual, f"--remote_cache={near.url}")
        jobs = (near.jobs_run, far.jobs_run)
    shutil.rmtree(folder / "cache")
    assert any(str(folder / "cache" / "toolchains") in o for o in builds["disk"]["options"])
    return builds, jobs


def hashes(report):
    return [wheel["sha256"] for wheel in report["wheels"]]


@pytest.mark.parametrize("cache", ["disk", "remote cache"])
def test_a_second_clone_with_another_store_runs_nothing(history, elsewhere, cache):
    report = elsewhere[0][cache]
    assert report["actions"]["executed"] == 0
    assert hashes(report) == hashes(history[1][-1])


def test_what_came_from_a_cache_no_longer_needs_it(elsewhere):
    assert elsewhere[0]["again"]["actions"]["compiled"] == []


def test_two_workers_with_no_tools_of_their_own_run_every_action(elsewhere):
    actions, jobs = elsewhere[0]["executor"]["actions"], elsewhere[1]
    assert actions["compiled"] == sorted(RUNTIME + CPU + GPU + GPU + HIP_STUBS)
    assert actions["remote"] == actions["executed"] == sum(jobs)
    assert all(jobs)


def test_clones_with_no_cache_in_common_give_the_same_bytes(history, elsewhere):
    assert hashes(elsewhere[0]["executor"]) == hashes(history[1][-1])


@pytest.mark.parametrize("pythons", [["3.11", "3.14-ft"], *thorough(PYTHONS)])
def test_one_wheel_serves_every_python_and_leaves_the_gil_off(small, history, tmp_path, pythons):
    matrix = f"--python_version={','.join(pythons)}"
    report = small.build(*flags(matrix, f"--output_path={tmp_path}"))
    assert report["actions"]["executed"] == 0
    assert hashes(report) == hashes(history[1][-1])
    for wheel in report["wheels"]:
        shutil.unpack_archive(wheel["path"], tmp_path / "site", "zip")

    code = "import sys, small_kernels._kernels, small_kernels_cuda12._kernels\n"
    code += "print(getattr(sys, '_is_gil_enabled', lambda: True)())"
    for python in pythons:
        version, free_threaded, _ = python.partition("-ft")
        program = toolchain(f"python{free_threaded}", version) / "bin" / "python3"
        has_gil = run(program, "-B", "-c", code, cwd=tmp_path / "site").stdout.strip()
        assert has_gil == str(not free_threaded)


def test_the_disk_cache_ends_within_its_bound(small, tmp_path):
    def stored():
        return [path.stat().st_size for path in tmp_path.glob("*/*/*")]

    own_cache = flags(f"--disk_cache={tmp_path}")
    with touched_up(small):
        small.build(*own_cache)
        assert sum(stored()) > 100 * 2**10
        assert small.compiled(*own_cache, "--disk_cache_size=100K") == []
    assert sum(stored()) <= 100 * 2**10


# Last, since another PATH restarts the server.
def test_another_shell_and_folder_run_nothing(small, tmp_path):
    shell = {"PATH": "/nowhere", "HOME": str(tmp_path), "LC_ALL": "C", "TZ": "Asia/Tokyo"}
    shell |= {"CC": "/bin/false", "CFLAGS": "-x"}
    environment = {**os.environ, **shell, "JAXLIB_BUILDER_CACHE_DIR": str(Host.current().cache_dir)}
    command = (sys.executable, small.root / "build", f"--workspace={small.root}", "--json")
    report = json.loads(run(*command, *flags(), cwd=tmp_path, env=environment).stdout)
    assert report["actions"]["executed"] == 0


@pytest.mark.thorough
def test_an_unprivileged_user_in_a_hostile_shell_gets_the_same_bytes(history, tmp_path):
    """With no home, no git repository, no cache to answer, and spaces in every folder."""
    cache, poison = tmp_path / "a cache", tmp_path / "conda"
    for folder in (cache, poison / "lib", poison / "bin"):
        folder.mkdir(parents=True)
    for name in ("downloads", "environments"):
        (cache / name).symlink_to(Host.current().cache_dir / name)
    for name in ("lib/libstdc++.so.6", "lib/click.py", "bin/clang", "bin/ld"):
        (poison / name).write_text("nonsense")
        (poison / name).chmod(0o755)
    shell = {"HOME": "/nonexistent", "LANG": "C", "CC": "/bin/false", "CFLAGS": "-x"}
    shell |= dict.fromkeys(("CONDA_PREFIX", "VIRTUAL_ENV"), str(poison))
    shell |= dict.fromkeys(("LD_LIBRARY_PATH", "PYTHONPATH", "CPATH"), str(poison / "lib"))
    shell |= {"PATH": f"{poison / 'bin'}:/usr/bin:/bin", "JAXLIB_BUILDER_CACHE_DIR": str(cache)}
    root = copy_checkout(tmp_path / "a clone")
    make_small(root)
    tool = ("unshare", "--map-user=1000", "--map-group=1000", sys.executable, root / "build")
    arguments = flags("--json", f"--output_path={tmp_path / 'wheels é'}")
    try:
        report = json.loads(run(*tool, *arguments, cwd=root, env=shell).stdout)
    finally:
        run(*tool, "bazel", "clean", "--expunge", cwd=root, env=shell)
    assert hashes(report) == hashes(history[1][-1])
