"""Solving a project's libraries, on a small channel of our own."""

import json
import sys

import pytest

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.libraries.lock import LibraryLock
from jaxlib_builder.store.libraries.solve import lock_libraries
from jaxlib_builder.targets.platform import LINUX_AARCH64
from support.processes import run
from support.projects import write_files, write_workspace


def record(name, version, *depends, build="0", subdir="linux-64"):
    fields = {"name": name, "version": version, "build": build, "build_number": 0}
    fields |= {"depends": depends, "sha256": "0" * 64, "size": 1, "subdir": subdir}
    return {f"{name}-{version}-{build}.conda": fields}


PACKAGES = {
    **record("a", "1.0", "base 1.*", "python"),
    **record("a", "2.0", "base 2.*", "__glibc >=2.34"),
    **record("b", "1.0", "base 2.*"),
    **record("base", "1.0"),
    **record("base", "2.0"),
    **record("fast", "1.0", "__archspec 1.* x86_64", build="0"),
    **record("fast", "1.1", "__archspec 1.* x86_64_v3", build="1"),
    **record("python", "3.14", "readline"),
    **record("readline", "8"),
}


@pytest.fixture
def update(tmp_path, monkeypatch):
    def index(packages):
        return json.dumps({"packages": {}, "packages.conda": packages})

    def run_update(libraries, *names, status=0, more=None, arm=None):
        files = {"linux-64/repodata.json": index(PACKAGES | (more or {}))}
        files["linux-aarch64/repodata.json"] = index(arm or {})
        write_files(tmp_path / "conda-forge", {**files, "noarch/repodata.json": index({})})
        write_workspace(tmp_path, workspace=f"[tool.jaxlib-builder.libraries]\n{libraries}")
        command = (sys.executable, "-m", "jaxlib_builder", "requirements_update", *names)
        return run(*command, cwd=tmp_path, status=status).stderr

    monkeypatch.setenv("JAXLIB_BUILDER_CONDA_MIRROR", tmp_path.as_uri())
    return run_update


def locked(folder):
    packages = json.loads((folder / "jaxlib-builder.lock").read_text())["packages"]
    return [each["file"].rpartition("-")[0] for each in packages]


def test_the_lock_is_for_the_oldest_machine_and_holds_no_python(update, tmp_path):
    assert "with a 1.0, fast 1.0" in update('a = "*"\nfast = ""')
    assert locked(tmp_path) == ["a-1.0", "base-1.0", "fast-1.0"]


def test_an_update_by_name_keeps_the_other_versions(update, tmp_path):
    libraries, newer = 'b = "*"\nbase = "*"', record("b", "1.1", "base 2.*") | record("base", "2.1")
    update(libraries)
    update(libraries, "b", more=newer)
    assert locked(tmp_path) == ["b-1.1", "base-2.0"]
    update(libraries, more=newer)
    assert locked(tmp_path) == ["b-1.1", "base-2.1"]


def test_each_library_that_cannot_be_had_is_named_at_once(update, tmp_path):
    said = update('a = ">=2"\nb = ">=7"\nbase = "one,,"\neigne = "*"\nfast = ">1"', status=2)
    assert 'a = ">=2" needs a newer glibc than 2.28' in said
    assert 'No version meets b = ">=7". The newest are 1.0.' in said
    assert 'base = "one,," is no version range' in said
    assert "has no package named eigne" in said
    assert 'fast = ">1" needs packages or hardware' in said
    assert not (tmp_path / "jaxlib-builder.lock").exists()


def test_ranges_that_conflict_leave_the_lock_as_it_was(update, tmp_path):
    update('a = "*"')
    assert "No versions of a, b go together" in update('a = "*"\nb = "*"', status=2)
    assert locked(tmp_path) == ["a-1.0", "base-1.0"]


def for_arm(*packages):
    return {k: v for each in packages for k, v in record(*each, subdir="linux-aarch64").items()}


def add_aarch64(folder, **ranges):
    lock_libraries(folder, ranges, Host.current(), lambda _: None, (), LINUX_AARCH64)


def locked_for_arm(folder):
    packages = LibraryLock.read(folder).platforms.get("linux-aarch64", ())
    return [f"{each.name}-{each.version}" for each in packages]


@pytest.mark.parametrize(("served", "taken"), [(["2.0", "3.0"], "2.0"), (["1.0", "3.0"], "3.0")])
def test_aarch64_takes_the_version_of_x86_64_where_it_can(update, tmp_path, served, taken):
    update('base = "*"', arm=for_arm(*(("base", version) for version in served)))
    assert locked_for_arm(tmp_path) == []
    add_aarch64(tmp_path, base="*")
    assert (locked(tmp_path), locked_for_arm(tmp_path)) == (["base-2.0"], [f"base-{taken}"])


def test_a_library_with_no_aarch64_build_is_refused_by_name(update, tmp_path):
    update('b = "*"\nbase = "*"', arm=for_arm(("base", "2.0")))
    before = (tmp_path / "jaxlib-builder.lock").read_text()
    with pytest.raises(RefusedError, match="conda-forge has no build of b for aarch64"):
        add_aarch64(tmp_path, b="*", base="*")
    assert (tmp_path / "jaxlib-builder.lock").read_text() == before


def test_updates_renew_aarch64_too_but_never_fail_for_it(update, tmp_path):
    update('base = "*"', arm=for_arm(("base", "1.0")))
    add_aarch64(tmp_path, base="*")
    update('base = "*"', arm=for_arm(("base", "2.0")))
    assert locked_for_arm(tmp_path) == ["base-2.0"]
    assert "keeps its packages for aarch64" in update('base = "*"')
    assert locked_for_arm(tmp_path) == ["base-2.0"]
    said = update('b = "*"\nbase = "*"', arm=for_arm(("base", "2.0")))
    assert "no longer covers aarch64. conda-forge has no build of b" in " ".join(said.split())
    assert (locked(tmp_path), locked_for_arm(tmp_path)) == (["b-1.0", "base-2.0"], [])


# As on a busy machine, py-rattler's thread is held up just after it has woken the event loop.
SOLVES_AND_EXITS = """
import asyncio, sys, time
from jaxlib_builder.store.channel import Channel, awaited

wake, inside = asyncio.BaseEventLoop.call_soon_threadsafe, []

def wake_slowly(*arguments, **options):
    inside.append(True)
    wake(*arguments, **options)
    time.sleep(0.3)
    inside.pop()

asyncio.BaseEventLoop.call_soon_threadsafe = wake_slowly
print(len(awaited(Channel(sys.argv[1]).solve(["b"]))), len(inside))
"""


def test_no_thread_of_the_solver_is_left_to_crash_the_exit(update, tmp_path):
    update('b = "*"')
    assert run(sys.executable, "-c", SOLVES_AND_EXITS, tmp_path.as_uri()).stdout == "2 0\n"
