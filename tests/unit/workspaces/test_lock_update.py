"""`requirements_update` on toolchain locks, with requests that need no package."""

import json
import resource

import pytest


@pytest.fixture
def lock(workspace):
    locks = workspace / "toolchains" / "locks"
    (locks / "requests").mkdir(parents=True)
    (locks / "requests" / "tool.toml").write_text(
        '[tool-1]\nfiles = { note = "new" }\n\n[tool-2]\nlike = "tool-1"\n'
    )
    (locks / "linux-64").mkdir()
    (path := locks / "linux-64" / "tool-2.json").write_text("earlier")
    return path


def test_only_the_lock_named_is_written(run, lock):
    assert run("requirements_update", "tool-2").status == 0
    assert list(lock.parent.iterdir()) == [lock]
    assert json.loads(lock.read_text())["files"] == {"note": "new"}


def test_an_unknown_name_is_refused_before_any_lock_changes(run, lock):
    done = run("requirements_update", "tool-2", "tool-3")
    assert (done.status, "Choose from tool-1, tool-2" in done.err) == (2, True)
    assert lock.read_text() == "earlier"


def test_a_write_that_fails_half_way_keeps_the_earlier_lock(run, lock):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        done = run("requirements_update", "tool-2")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, "File too large" in done.err) == (1, True)
    assert list(lock.parent.iterdir()) == [lock]
    assert lock.read_text() == "earlier"
