import hashlib
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.bazel.cache import disk as disk_cache
from jaxlib_builder.bazel.cache import options as caches
from jaxlib_builder.bazel.cache.disk import DiskCache, parse_size
from jaxlib_builder.errors import RefusedError

BLOCK = 4096


def store(folder, count, first=0):
    """Entries as Bazel lays them out, each used a second after the one before."""
    paths = []
    for index in range(first, first + count):
        name = hashlib.sha256(bytes(index)).hexdigest()
        path = folder / ("cas" if index % 2 else "ac") / name[:2] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(BLOCK))
        for used in (path, path.parent):
            os.utime(used, (index, index))
        paths.append(path)
    return paths


def about(options, word):
    return [option for option in options if word in option]


def test_the_default_cache_is_per_user_and_bounded(plan, tmp_path):
    assert about(plan()["options"], "disk_cache") == [
        f"--disk_cache={tmp_path / 'cache' / 'disk'}",
        f"--experimental_disk_cache_gc_max_size={20 * 2**30}",
    ]


@pytest.mark.parametrize(
    ("flag", "folder"),
    [("--disk_cache=", ""), ("--disk_cache=/a", "/a"), ("--bazel_options=--disk_cache=/a", "/a")],
)
def test_a_named_cache_is_given_once_and_has_no_bound_unasked(plan, flag, folder):
    assert about(plan(flag)["options"], "disk_cache") == [f"--disk_cache={folder}"]


@pytest.mark.parametrize("flag", ["--disk_cache=WORKSPACE", "--disk_cache_size=0"])
def test_a_bad_cache_is_refused(run, flag):
    assert run("--dry_run", flag).status == 2


@pytest.mark.parametrize(
    "cache", [[], ["--disk_cache=/a"], ["--disk_cache=", "--remote_cache=a:1"]]
)
def test_native_code_is_kept_apart_by_cpu(plan, monkeypatch, cache):
    native = "--bazel_options=--copt=-march=native"

    def options_on(cpu, *flags):
        monkeypatch.setattr(caches, "cpu_identity", lambda: cpu)
        return plan(*cache, *flags)["options"]

    assert options_on("zen", native) != options_on("skylake", native)
    assert options_on("zen") == options_on("skylake")


def test_the_entries_used_longest_ago_go_first(tmp_path):
    entries = store(tmp_path, 10) + store(tmp_path / "local-1", 10, first=10)
    os.utime(entries[0])
    DiskCache(tmp_path, 10 * BLOCK).trim()
    assert [path for path in entries if path.exists()] == [entries[0], *entries[12:]]


def test_only_bazels_entries_are_removed(tmp_path):
    (entry,) = store(tmp_path, 1)
    others = [tmp_path / "notes", entry.parent / "notes", tmp_path / entry.name]
    for path in others:
        path.write_text("mine")
    DiskCache(tmp_path, 1).trim()
    assert not entry.exists()
    assert all(path.exists() for path in others)


def test_an_unchanged_cache_is_not_listed_and_a_grown_one_is_trimmed(tmp_path, monkeypatch):
    cache = DiskCache(tmp_path, 10 * BLOCK)
    entries = store(tmp_path, 10)
    cache.trim()
    with monkeypatch.context() as patch:
        patch.setattr(disk_cache, "_entries", pytest.fail)
        cache.trim()
    entries += store(tmp_path, 5, first=10)
    cache.trim()
    assert sum(path.exists() for path in entries) == 9


@pytest.mark.parametrize(("text", "size"), [("7", 7), ("500m", 500 << 20), ("1.5GiB", 3 << 29)])
def test_sizes(text, size):
    assert parse_size(text) == size


@given(st.text("0123456789.-eKMGTiB ", max_size=24))
def test_any_text_is_a_size_or_is_refused(text):
    try:
        size = parse_size(text)
    except RefusedError:
        return
    assert 0 < size < 2**63
