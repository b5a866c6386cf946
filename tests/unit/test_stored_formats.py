import json
import tomllib
from pathlib import Path

import pytest

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.saved import load_settings, save_settings
from jaxlib_builder.store.locks import LOCKS_DIR, Lock
from support import BOTH

LOCK_FILES = sorted(LOCKS_DIR.glob("*.json"))


def test_each_request_has_a_lock():
    files = (LOCKS_DIR.parent / "requests").glob("*.toml")
    requests = [name for path in files for name in tomllib.loads(path.read_text())]
    assert sorted(requests) == sorted(path.stem for path in LOCK_FILES)


@pytest.mark.parametrize("path", LOCK_FILES, ids=lambda path: path.stem)
def test_locks_pin_by_hash_and_name_no_host(path):
    lock = Lock.read(path)
    assert lock.to_json() == path.read_text()
    assert path.stem == f"{lock.name}-{lock.version}"
    assert {len(bytes.fromhex(archive.sha256)) for archive in lock.archives} == {32}
    assert "://" not in path.read_text()


def test_the_main_job_leaves_room_in_750_mib_for_the_tools_own_environment(plan):
    stems = [f"{each['name']}-{each['version']}" for each in plan(BOTH)["toolchains"]]
    archives = {a for stem in stems for a in Lock.read(LOCKS_DIR / f"{stem}.json").archives}
    assert sum(archive.size for archive in archives) < 690 * 2**20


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


def test_version_1_of_saved_settings(tmp_path):
    stored = {
        "wheels": ["jaxlib"],
        "python_version": "3.12",
        "target_cpu_features": "native",
        "cuda_compute_capabilities": "8.0",
        "output_path": "/out",
        "bazel_path": "/bazel",
        "bazel_options": ["--a"],
        "bazel_startup_options": ["--b"],
    }
    (tmp_path / "settings.json").write_text(json.dumps({"schema": 1, "settings": stored}))
    assert load_settings(tmp_path).settings == Settings(
        python_version="3.12",
        target_cpu_features="native",
        cuda_compute_capabilities="8.0",
        output_path=Path("/out"),
        bazel_path=Path("/bazel"),
        bazel_options=("--a",),
        bazel_startup_options=("--b",),
    )
