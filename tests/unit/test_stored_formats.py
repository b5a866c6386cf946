"""Each stored format. The files in tests/stored must open whole in every later release."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.output.editable import move_users_files
from jaxlib_builder.project.manifest import read_manifest
from jaxlib_builder.release.manifest import Catalogue
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.saved import load_settings, save_settings
from jaxlib_builder.store.libraries.lock import LibraryLock
from jaxlib_builder.store.locks import LOCKS_DIR, Lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.verify import Expectations, verify_wheels
from support import BOTH, STORED, members_of, snapshot, write_zip
from support.projects import write_files

LOCK_FILES = sorted(LOCKS_DIR.parent.glob("*/*.json"))
(WHEEL,) = (STORED / "release").glob("*.whl")


def stored_json(name):
    return json.loads((STORED / name).read_text())


def test_each_request_has_a_lock():
    requests = [
        (path.parent.name.replace("requests", "linux-64"), name)
        for path in (LOCKS_DIR.parent / "requests").rglob("*.toml")
        if path.stem != "unsolved"
        for name in tomllib.loads(path.read_text())
    ]
    assert sorted(requests) == sorted((path.parent.name, path.stem) for path in LOCK_FILES)


@pytest.mark.parametrize("path", LOCK_FILES, ids=lambda path: path.stem)
def test_locks_pin_by_hash_and_name_no_host(path):
    lock = Lock.read(path)
    assert lock.to_json() == path.read_text()
    assert (path.parent.name, path.stem) == (lock.subdir, f"{lock.name}-{lock.version}")
    assert {len(bytes.fromhex(archive.sha256)) for archive in lock.archives} == {32}
    assert "://" not in path.read_text()


def test_the_main_job_leaves_room_in_520_mib_for_the_tools_own_environment(plan):
    stems = [f"{each['name']}-{each['version']}" for each in plan(BOTH)["toolchains"]]
    archives = {a for stem in stems for a in Lock.read(LOCKS_DIR / f"{stem}.json").archives}
    assert sum(archive.size for archive in archives) < 470 * 2**20


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"schema": 2}', '{"schema": 1, "conda": [{}]}'])
def test_a_damaged_or_newer_file_is_refused(tmp_path, text):
    (tmp_path / "settings.json").write_text(text)
    with pytest.raises(RefusedError, match="lock file"):
        Lock.read(tmp_path / "settings.json")
    with pytest.raises(RefusedError, match="saved settings"):
        load_settings(tmp_path)


def test_saved_settings_round_trip_privately(tmp_path):
    settings = Settings(wheels=("a", "b"), bazel_path=Path("/a b/é"), bazel_options=('--x="',))
    save_settings(settings, Host.current(), tmp_path)
    assert load_settings(tmp_path).settings == settings
    assert (tmp_path / "settings.json").stat().st_mode & 0o077 == 0


def test_version_1_of_the_workspace_table(tmp_path, run, plan):
    root = write_files(tmp_path / "project", ["WORKSPACE", "src/my_kernels/__init__.py"])
    shutil.copy(STORED / "workspace_table.toml", root / "pyproject.toml")
    shutil.copy(".bazelversion", root)
    at = f"--workspace={root}"
    assert {"//:wheel_cpu", "//:wheel_cuda"} <= set(plan(at, BOTH)["commands"][0])
    assert read_manifest(root / "pyproject.toml").targets["jax-rocm-plugin"] == "//:wheel_rocm"
    cells = run("release", at, "--dry_run", "--json", "--skip_checks", "--wheel_type=nightly")
    assert [cell["name"].partition("-")[0] for cell in cells.json["cells"]] == ["cpu", "cuda12"]


def test_version_1_of_the_settings_file(workspace, run):
    shutil.copy(STORED / "settings_file.toml", workspace / "jaxlib-builder.toml")
    shown = run("doctor", "--json", "--profile=laptop").json["settings"]
    expected = {
        "wheels": ["jaxlib", "jax-cuda-plugin"],
        "python_version": "3.13",
        "cuda_compute_capabilities": "local",
        "jobs": 4,
    }
    assert {name: shown[name]["value"] for name in expected} == expected
    cells = run("release", "--dry_run", "--json", "--skip_checks", "--wheel_type=nightly")
    assert sorted(cell["name"] for cell in cells.json["cells"]) == [
        f"{accelerator}-py{python}"
        for accelerator in ("cpu", "cuda12", "cuda13")
        for python in ("3.12", "3.13")
    ]


def test_version_1_of_the_build_record(tmp_path):
    members = members_of(WHEEL)
    (name,) = (name for name in members if name.endswith("/jaxlib-builder.json"))
    members[name] = (STORED / "build_record.json").read_bytes()
    wheel = write_zip(tmp_path / WHEEL.name, members)
    facts = verify_wheels({wheel: Expectations()}).wheels[wheel]
    assert facts.build_record == stored_json("build_record.json")


def test_a_wheel_of_the_first_release_passes_strictly(run):
    assert run("verify", "--strict", "--json", str(WHEEL)).json["findings"] == []


def test_version_1_of_the_toolchain_lock():
    path = STORED / "toolchain_lock.json"
    assert Lock.read(path).to_json() == path.read_text()


def test_version_1_of_the_library_lock(tmp_path):
    path = shutil.copy(STORED / "library_lock.json", tmp_path / "jaxlib-builder.lock")
    lock = LibraryLock.read(tmp_path)
    path.unlink()
    lock.write(tmp_path)
    assert path.read_text() == (STORED / "library_lock.json").read_text()


def test_version_1_of_the_bundle(run, monkeypatch):
    installed = []
    monkeypatch.setattr(Store, "ensure", lambda _, lock, *__, **___: installed.append(lock))
    done = run("toolchains", "import", str(STORED / "bundle.tar"))
    assert done.status == 0, done.err
    assert installed == [Lock.read(STORED / "toolchain_lock.json")]


def test_version_1_of_the_release_manifest():
    assert Catalogue.read(STORED / "release").as_json() == stored_json("release/manifest.json")


def test_version_1_of_the_editable_list(tmp_path):
    listed = [name for name in stored_json("editable_list.json")["files"] if "." in name]
    old = write_files(tmp_path / "old", [*listed, "mine.txt"])
    shutil.copy(STORED / "editable_list.json", old / ".jaxlib-builder-files.json")
    move_users_files(old, tmp_path / "new")
    assert list(snapshot(tmp_path / "new")) == ["mine.txt"]


def test_version_1_of_saved_settings(tmp_path):
    shutil.copy(STORED / "saved_settings.json", tmp_path / "settings.json")
    saved = load_settings(tmp_path)
    assert saved.environment == stored_json("saved_settings.json")["environment"]
    assert saved.settings == Settings(
        wheels=("jaxlib", "jax-cuda-plugin"),
        python_version="3.13-ft",
        editable=True,
        target_cpu_features="native",
        cuda_compute_capabilities="8.0",
        output_path=Path("/out"),
        bazel_path=Path("/bazel"),
        bazel_options=("--a",),
        bazel_startup_options=("--b",),
    )
