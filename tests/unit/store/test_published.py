"""The list of JAX's published wheels, and the script that writes it."""

import hashlib
import io
import json
import re
import runpy
from types import SimpleNamespace

import pytest
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store import published
from jaxlib_builder.store.contents import prune
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.store.published import current_locks, lock_of, releases
from jaxlib_builder.store.store import Store
from support import CHECKOUT, write_zip

COMMIT = "a" * 40


def test_each_release_has_a_commit_and_only_its_own_wheels():
    assert releases()[0].version == Version("0.6.2")
    assert "://" not in published.RELEASES_FILE.read_text()
    for release in releases():
        assert re.fullmatch("[0-9a-f]{40}", release.commit)
        assert {parse_wheel_filename(w.file)[1] for w in release.wheels} == {release.version}


def test_the_ffi_headers_come_from_a_wheel_of_each_release():
    for release in releases():
        (wheel,) = find_lock("xla-ffi", str(release.version)).pypi
        assert parse_wheel_filename(wheel.file)[:2] == ("jaxlib", release.version)
        if "linux" in wheel.file:
            assert (wheel.file, wheel.sha256) in {(w.file, w.sha256) for w in release.wheels}


def test_no_two_locks_share_a_title():
    # Plans and bundles tell locks apart by their titles.
    titles = [lock.title for lock in current_locks()]
    assert len(set(titles)) == len(titles)
    assert "jax-cuda12-plugin-cp313t 0.6.2" in titles


def test_prune_removes_what_a_killed_fetch_of_a_wheel_left():
    store = Store(Host.current())
    folder = store.path_of(lock_of(releases()[0].wheels[0]))
    (left := folder.with_name(f"{folder.name}.partial")).mkdir(parents=True)
    assert [each.path for each in prune(store, everything=False, dry_run=False)] == [left]


@pytest.mark.parametrize("text", ["", "[]", '{"1": {}}', '{"1": {"commit": "", "wheels": [[]]}}'])
def test_a_damaged_list_is_refused(tmp_path, monkeypatch, text):
    (tmp_path / "releases.json").write_text(text)
    monkeypatch.setattr(published, "RELEASES_FILE", tmp_path / "releases.json")
    with pytest.raises(RefusedError, match="Cannot read"):
        releases.__wrapped__()


def test_the_script_downloads_only_the_smallest_wheel_of_a_new_release():
    script = SimpleNamespace(**runpy.run_path(str(CHECKOUT / "tools" / "update_jax_releases.py")))
    small = write_zip(io.BytesIO(), {"a/version.py": f"_git_hash: str = '{COMMIT}'"}).getvalue()

    def entry(release, size=10**8, platform="manylinux_2_27_x86_64", **more):
        name = f"{release}-cp312-cp312-{platform}.whl"
        hashes = {"sha256": hashlib.sha256(small).hexdigest()}
        return {"filename": name, "url": f"/{name}", "hashes": hashes, "size": size, **more}

    plugin = entry("jax_cuda12_plugin-0.8.0", len(small))
    left_out = [
        *map(entry, ("jaxlib-0.6.1", "jaxlib-0.9.0rc1")),
        entry("jaxlib-0.8.1", yanked=True),
        entry("jaxlib-0.8.0", platform="macosx_11_0_x86_64"),
    ]
    listings = {
        "jaxlib": [entry("jaxlib-0.8.0"), entry("jaxlib-0.7.0"), *left_out],
        "jax-cuda12-plugin": [plugin],
        "jax-cuda13-plugin": [],
    }
    pages = {f"/simple/{k}/": json.dumps({"files": files}) for k, files in listings.items()}
    served = pages | {plugin["url"]: small}
    found = script.read_index("/simple", served.__getitem__, {Version("0.7.0"): "b" * 40})
    assert [(str(each.version), each.commit, len(each.wheels)) for each in found] == [
        ("0.7.0", "b" * 40, 1),
        ("0.8.0", COMMIT, 2),
    ]
