"""The store, filled by py-rattler and pip from a server on loopback."""

import dataclasses
import hashlib
import io
import json
import os
import shutil
import tarfile

import pytest
from packaging.version import Version

from jaxlib_builder import cli
from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.events import StepAdvanced, StepFinished, StepStarted
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store import locks, published, transfer
from jaxlib_builder.store.locks import Lock, PypiWheel
from jaxlib_builder.store.rules import Rules
from jaxlib_builder.store.store import Store
from support import snapshot
from support.mirror import FILES, LOCK, PACKAGE, PINS, WHEEL, serving
from support.processes import running

# Spares the tests that are not about pip its start-up time.
SMALL = dataclasses.replace(LOCK, name="small", pypi=())
WRONG_HASH = Lock("wrong", "1", conda=(dataclasses.replace(SMALL.conda[0], sha256="0" * 64),))


@pytest.fixture
def mirror(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def store(mirror, tmp_path, monkeypatch):
    (tmp_path / "locks").mkdir()
    for lock in (LOCK, SMALL):
        (tmp_path / "locks" / f"{lock.name}-1.json").write_text(lock.to_json())
    monkeypatch.setattr(locks, "LOCKS_DIR", tmp_path / "locks")
    monkeypatch.setenv("JAXLIB_BUILDER_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("JAXLIB_BUILDER_CONDA_MIRROR", mirror.url)
    return Store(Host.current())


@pytest.fixture
def toolchains(store, capsys):
    def command(*arguments, status=0):
        assert cli.run(["toolchains", *map(str, arguments), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return command


def ensure(store, lock=LOCK, **options):
    return store.ensure(lock, lambda _: None, **options)


def folders_in(store):
    return sorted(path for path in store.toolchains_dir.iterdir() if path.is_dir())


def test_installs_once_with_progress(store, mirror):
    events = []
    folder = store.ensure(LOCK, events.append)
    assert (folder / "stable" / "tool").read_text() == "share/abc123/tool"
    assert (folder / "licenses" / "tool" / "COPYING").is_file()
    assert [path.name for path in (folder / "site-packages").iterdir()] == ["headers"]
    total = sum(map(len, FILES.values()))
    assert StepAdvanced(total, total, "bytes") in events

    mirror.requests.clear()
    assert ensure(store) == folder
    assert ensure(store, dataclasses.replace(LOCK, version="2")) != folder
    assert mirror.requests == []


def test_missing_toolchains_install_in_one_step_and_share_their_downloads(
    store, mirror, tmp_path, monkeypatch
):
    monkeypatch.setattr(Store, "_install", lambda *_: pytest.fail("No worker installed it."))
    events = []
    with store.using([SMALL, LOCK], tmp_path, events.append):
        assert folders_in(store) == [store.path_of(SMALL), store.path_of(LOCK)]
    steps = [event for event in events if not isinstance(event, StepAdvanced)]
    assert steps == [StepStarted("Fetching 2 toolchains"), StepFinished()]
    assert list(filter(None, mirror.requests)) == [PACKAGE, WHEEL]


def test_a_toolchain_that_fails_among_others_gives_its_own_error(store, mirror, tmp_path):
    with (
        pytest.raises(BuilderError, match="but its lock says 000"),
        store.using([WRONG_HASH, SMALL], tmp_path, lambda _: None),
    ):
        pass
    assert folders_in(store) == [store.path_of(SMALL)]


def test_an_interruption_stops_every_worker(store, mirror, tmp_path):
    def interrupt_once_stalled(_):
        if not mirror.faults:
            raise KeyboardInterrupt

    mirror.faults += ["stall", "stall"]
    with (
        pytest.raises(KeyboardInterrupt),
        store.using([WRONG_HASH, SMALL], tmp_path, interrupt_once_stalled),
    ):
        pass
    assert not running(str(store.host.cache_dir))
    assert folders_in(store) == []


@pytest.mark.parametrize("name", FILES)
def test_a_wrong_hash_installs_nothing_and_the_next_run_works(store, mirror, name):
    mirror.files[name] = FILES[name] + b"\0"
    with pytest.raises(BuilderError, match=name) as raised:
        ensure(store)
    assert PINS[name][1] in raised.value.message + raised.value.details
    assert folders_in(store) == []
    mirror.files[name] = FILES[name]
    ensure(store)
    assert store.has(LOCK)


@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_broken_transfer_is_retried(store, mirror, monkeypatch, fault):
    monkeypatch.setattr(transfer, "_SECONDS_OF_SILENCE", 0.5)
    mirror.faults.append(fault)
    ensure(store, SMALL)
    assert mirror.requests.count(PACKAGE) == 2

    other = Store(dataclasses.replace(store.host, cache_dir=store.host.cache_dir / "other"))
    mirror.faults += [fault] * 3
    with pytest.raises(BuilderError, match=f"Cannot download {PACKAGE}"):
        ensure(other, SMALL)
    assert folders_in(other) == []


def test_a_download_stops_soon_after_the_size_in_its_lock(store, mirror):
    mirror.files[PACKAGE] += bytes(2**21)
    with pytest.raises(BuilderError, match="Cannot download") as raised:
        ensure(store, SMALL)
    assert "more than the lock's" in raised.value.details


def test_a_missing_package_is_named_without_the_mirrors_password(store, mirror):
    del mirror.files[PACKAGE]
    url = mirror.url.replace("//", "//user:secret@")
    with pytest.raises(BuilderError, match=PACKAGE) as raised:
        ensure(Store(dataclasses.replace(store.host, conda_mirror=url)))
    assert "404" in raised.value.details
    assert "secret" not in raised.value.details


def test_a_damaged_store_is_repaired(store, mirror):
    folder = ensure(store, SMALL)
    intact = snapshot(folder)
    (folder / "bin" / "cc").write_text("")
    assert snapshot(ensure(Store(store.host, offline=True), SMALL)) == intact

    (folder / "toolchain.json").unlink()
    next(store.downloads_dir.glob(f"*/{PACKAGE}")).write_text("rotten")
    with pytest.raises(RefusedError, match="--offline"):
        ensure(Store(store.host, offline=True), SMALL)
    assert mirror.requests == [PACKAGE]
    assert snapshot(ensure(store, SMALL)) == intact


def test_a_small_lost_file_is_found_when_a_build_fails(store, tmp_path):
    lost = ensure(store, SMALL) / "share" / "abc123" / "tool"
    lost.unlink()
    with (
        pytest.raises(BuilderError, match="abc123/tool is damaged"),
        store.using([SMALL], tmp_path, lambda _: None),
    ):
        raise BuilderError("Bazel failed.", "")
    ensure(store, SMALL)
    assert lost.is_file()


@pytest.fixture
def bundle(store, mirror, toolchains, tmp_path, monkeypatch):
    """Exported from `store`. The cache folder is then another, and empty."""
    ensure(store, SMALL)
    toolchains("export", tmp_path / "bundle.tar")
    monkeypatch.setenv("JAXLIB_BUILDER_CACHE_DIR", str(tmp_path / "elsewhere"))
    mirror.files.clear()
    return tmp_path / "bundle.tar"


def test_a_bundle_fills_a_store_with_no_network(store, toolchains, bundle, tmp_path):
    (imported,) = toolchains("import", bundle)["toolchains"]
    assert snapshot(tmp_path / imported["path"]) == snapshot(store.path_of(SMALL))
    states = {each["name"]: each["state"] for each in toolchains("list")["toolchains"]}
    assert states == {"small": "ready", "tool": "missing"}

    first = bundle.read_bytes()
    toolchains("export", bundle, "--offline")
    assert bundle.read_bytes() == first
    for other in (b"Notes.", first.replace(b"small", b"other")):
        bundle.write_bytes(other)
        assert "--force" in toolchains("export", bundle, "--offline", status=2)["advice"]
        assert bundle.read_bytes() == other
        toolchains("export", bundle, "--offline", "--force")
        assert bundle.read_bytes() == first


@pytest.mark.parametrize(
    ("damage", "status", "text"),
    [
        (lambda data: data.replace(b"BZh9", b"BZh8"), 1, PINS[PACKAGE][1]),
        (lambda data: data[: data.index(b"BZh9") + 9], 1, "cut short"),
        (lambda data: data[:1024], 1, f"has no {PACKAGE}"),
        (lambda data: data.replace(b'"schema": 1', b'"schema": 2'), 2, "version 2"),
        (lambda data: data.replace(SMALL.digest.encode(), b"0" * 12), 2, "other locks"),
        (lambda data: b"text", 2, "not a toolchain bundle"),
    ],
    ids=["changed", "cut in a file", "cut between files", "newer", "other locks", "no tar"],
)
def test_a_bad_bundle_installs_nothing(toolchains, bundle, damage, status, text):
    bundle.write_bytes(damage(bundle.read_bytes()))
    assert text in toolchains("import", bundle, status=status)["error"]
    assert not any(each["installed"] for each in toolchains("list")["toolchains"])


def test_prune_spares_what_is_in_use_and_what_is_not_the_tools(store, toolchains, tmp_path):
    old = [dataclasses.replace(SMALL, version=f"0.{minor}") for minor in range(3)]
    superseded, configured, building = (ensure(store, lock) for lock in old)
    current = ensure(store, SMALL)
    with store.using(old[1:2], tmp_path, lambda _: None):
        (tmp_path / ".jax_configure.bazelrc").write_text(f"common --repo_env=X={configured}\n")
    mine = [
        store.toolchains_dir / "clang-1-0123456789ab" / "a",
        store.downloads_dir / ("0" * 12) / "b",
    ]
    for path in mine:
        path.parent.mkdir()
        path.write_text("Mine.")

    with store.using(old[2:], tmp_path, lambda _: None):
        before = snapshot(store.host.cache_dir)
        assert toolchains("prune", "--dry_run")["removed"] == [str(superseded)]
        assert snapshot(store.host.cache_dir) == before
        assert toolchains("prune")["removed"] == [str(superseded)]
    os.utime(current / "toolchain.json", (0, 0))
    assert toolchains("prune")["removed"] == [str(building), str(current)]

    (tmp_path / ".jax_configure.bazelrc").unlink()
    ensure(store, SMALL)
    toolchains("prune", "--all")
    assert folders_in(store) == [mine[0].parent]
    assert list(store.downloads_dir.glob("*/*")) == mine[1:]


def test_prune_removes_only_the_rules_that_nothing_uses(store, toolchains, tmp_path):
    current = Rules.of_this_tool(store.host.cache_dir)
    unused, configured = (
        dataclasses.replace(current, folder=current.folder.with_name(digit * 12)) for digit in "01"
    )
    for rules in (current, unused, configured):
        rules.ensure()
    current.folder.with_name("2" * 12).mkdir()  # Not the tool's.
    with store.using([SMALL], tmp_path, lambda _: None):
        (tmp_path / ".jax_configure.bazelrc").write_text(f"import {configured.rc_file}\n")
    assert toolchains("prune")["removed"] == [str(unused.folder)]


def test_an_interrupted_prune_leaves_no_rules_to_trust(store, toolchains, monkeypatch):
    current = Rules.of_this_tool(store.host.cache_dir)
    unused = dataclasses.replace(current, folder=current.folder.with_name("0" * 12))
    unused.ensure()
    ensure(store, SMALL)

    def interrupted(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "rmdir", interrupted)
        toolchains("prune", status=130)
    assert not unused.folder.exists()
    assert toolchains("prune")["removed"] == [f"{unused.folder}.partial"]


@pytest.mark.parametrize("has_pyproject", [False, True])
def test_an_sdist_is_fetched_without_running_it_or_its_build_tools(
    store, mirror, tmp_path, has_pyproject
):
    files = {
        "PKG-INFO": "Metadata-Version: 2.1\nName: sources\nVersion: 1\n",
        "setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')",
        "lib/a.cc": "a",
    }
    if has_pyproject:
        files["pyproject.toml"] = (
            '[build-system]\nrequires = ["cython"]\nbuild-backend = "setuptools.build_meta"'
        )
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"sources-1/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    data = mirror.files["sources-1.tar.gz"] = buffer.getvalue()
    sdist = PypiWheel("sources-1.tar.gz", hashlib.sha256(data).hexdigest(), len(data), "lib/*")

    folder = ensure(store, Lock("sources", "1", pypi=(sdist,)))
    assert (folder / "source" / "lib" / "a.cc").read_text() == "a"
    assert not (tmp_path / "ran").exists()
    assert mirror.requests == ["", sdist.file]


def test_a_published_wheel_is_kept_whole_and_managed_like_a_toolchain(
    store, toolchains, tmp_path, monkeypatch
):
    wheel = PypiWheel(*PINS[WHEEL])
    release = published.Release(Version("1"), "0" * 40, (wheel,))
    monkeypatch.setattr(published, "releases", lambda: [release])
    lock, offline = published.lock_of(wheel), dataclasses.replace(store, offline=True)

    def state():
        listed = toolchains("list")["toolchains"]
        return next((each["state"] for each in listed if each["name"] == lock.name), None)

    assert state() is None
    with pytest.raises(RefusedError, match="--offline"):
        ensure(offline, lock)
    kept = ensure(store, lock) / WHEEL
    assert state() == "ready"
    assert toolchains("prune")["removed"] == []
    toolchains("export", tmp_path / "bundle", "--offline")

    kept.write_bytes(b"")  # This empties the download too, which is the same file.
    assert state() == "damaged"
    ensure(store, lock)
    size = wheel.size + len(lock.to_json())
    assert toolchains("prune", "--all", "--dry_run")["freed"] == size
    assert toolchains("prune", "--all")["freed"] == size

    toolchains("import", tmp_path / "bundle")
    shutil.rmtree(store.downloads_dir)
    assert (ensure(offline, lock) / WHEEL).read_bytes() == FILES[WHEEL]
