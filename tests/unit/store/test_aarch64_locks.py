"""Which locks a plan takes for aarch64, as the wheels' CPU and as the machine's."""

import dataclasses
import json
import shutil

import pytest

from jaxlib_builder.settings.host import Host
from jaxlib_builder.store import locks
from jaxlib_builder.store.choose import find_python
from jaxlib_builder.store.contents import prune
from jaxlib_builder.store.libraries.lock import LibraryLock
from jaxlib_builder.store.locks import Lock, find_lock
from jaxlib_builder.store.store import MANIFEST, Store
from jaxlib_builder.targets.platform import LINUX_AARCH64
from support import STORED
from support.projects import write_files, write_workspace

ARM = "--target_cpu=aarch64"
OPENMP = '"@jaxlib_builder//libs:openmp"'


def names(planned):
    return {each["name"] for each in planned["toolchains"]}


def refusal(run, *arguments):
    done = run(*arguments)
    assert done.status == 2, done.err
    return " ".join(done.err.split())


@pytest.mark.parametrize(("python", "name"), [("3.11", "python"), ("3.14-ft", "python-ft")])
def test_bindings_take_the_python_of_both_cpus(plan, with_bindings, python, name):
    assert {name, f"linux-aarch64/{name}"} <= names(plan(ARM, f"--python_version={python}"))
    assert not [each for each in names(plan(f"--python_version={python}")) if "/" in each]


def test_a_python_with_no_aarch64_lock_is_refused_by_name(run, with_bindings):
    assert "'3.15' on Linux aarch64" in refusal(run, "--dry_run", ARM, "--python_version=3.15")


def test_openmp_is_refused_unless_a_build_file_chooses_by_cpu(run, plan, workspace):
    write_files(workspace, {"BUILD.bazel": OPENMP})
    assert "OpenMP's runtime has no lock for Linux aarch64" in refusal(run, "--dry_run", ARM)
    write_files(workspace, {"BUILD.bazel": f'"@platforms//cpu:aarch64" {OPENMP}'})
    assert "openmp" in names(plan()) - names(plan(ARM))


@pytest.fixture
def with_libraries(tmp_path, workspace, monkeypatch):
    def write(stored):
        root = write_files(tmp_path / "project", ["splines.py"])
        shutil.copy(STORED / stored, root / "jaxlib-builder.lock")
        ranges = LibraryLock.read(root).ranges
        table = "".join(f"{name} = {json.dumps(ranges[name])}\n" for name in ranges)
        monkeypatch.chdir(root)
        return write_workspace(root, workspace=f"[tool.jaxlib-builder.libraries]\n{table}")

    return write


def test_a_lock_for_x86_64_alone_is_stale_only_for_aarch64(run, plan, with_libraries):
    with_libraries("library_lock.json")
    assert "libraries" in names(plan()) - names(plan(ARM))
    for command in (["--offline", ARM], ["toolchains", "export", ARM, "bundle.tar"]):
        assert f"toolchains fetch {ARM}" in refusal(run, *command)


def test_a_lock_of_two_platforms_serves_each_and_is_written_back_whole(plan, with_libraries):
    root = with_libraries("library_lock_aarch64.json")
    assert "libraries" in names(plan()) & names(plan(ARM))
    LibraryLock.read(root).write(root)
    written = (root / "jaxlib-builder.lock").read_text()
    assert written == (STORED / "library_lock_aarch64.json").read_text()


def test_pruning_keeps_a_current_aarch64_toolchain():
    store, lock = Store(Host.current()), find_lock("python", "3.12", platform=LINUX_AARCH64)
    write_files(store.path_of(lock), {MANIFEST: lock.to_json()})
    assert prune(store, everything=False, dry_run=True) == []
    assert [each.path for each in prune(store, everything=True, dry_run=True)] == [
        store.path_of(lock)
    ]


@pytest.fixture
def arm_host(monkeypatch):
    host = dataclasses.replace(Host.current(), machine="aarch64")
    monkeypatch.setattr(Host, "current", lambda: host)
    return host


@pytest.fixture
def with_arm_compilers(tmp_path, monkeypatch):
    """Stands in for the locks that `requirements_update` would write for an aarch64 machine."""
    folder = shutil.copytree(locks.LOCKS_DIR.parent, tmp_path / "locks")
    for name in ("bazel-7.7.1.json", "clang-19.1.7.json"):
        lock = dataclasses.replace(Lock.read(folder / "linux-64" / name), subdir="linux-aarch64")
        (folder / "linux-aarch64" / name).write_text(lock.to_json())
    monkeypatch.setattr(locks, "LOCKS_DIR", folder / "linux-64")


def test_an_aarch64_machine_is_told_which_locks_it_lacks(run, arm_host):
    said = refusal(run, "--dry_run")
    assert "no lock of bazel or clang for a Linux aarch64 machine" in said
    assert ARM in said


def test_an_aarch64_machine_gets_its_own_python(arm_host, monkeypatch):
    monkeypatch.setattr(Store, "ensure", lambda store, lock, _: store.path_of(lock))
    lock = find_lock("python-ft", "3.14", platform=LINUX_AARCH64)
    found = find_python("3.14-ft", arm_host, lambda _: None)
    assert found.is_relative_to(Store(arm_host).path_of(lock))


def test_an_aarch64_machine_with_those_locks_plans_a_native_build(
    run, plan, arm_host, with_arm_compilers, with_bindings
):
    programs = {f"linux-aarch64/{name}" for name in ("bazel", "clang", "packer", "python")}
    assert names(plan()) == names(plan(ARM)) == {*programs, "nanobind", "xla-ffi"}
    said = refusal(run, "--dry_run", "--wheels=jax-cuda-plugin")
    assert "no lock of cuda for Linux aarch64" in said
    assert "hip-clang" in refusal(run, "--dry_run", "--wheels=jax-rocm-plugin")
