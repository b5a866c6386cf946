import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.output.publish import publish
from support import CHECKOUT, snapshot


@pytest.fixture
def wheels(tmp_path):
    paths = [tmp_path / name for name in ("a.whl", "b.whl", "c.whl")]
    for path in paths:
        path.write_text("new")
    return paths


@pytest.fixture
def dist(tmp_path):
    folder = tmp_path / "dist"
    folder.mkdir()
    for name in ("a.whl", "c.whl", "other.whl"):
        (folder / name).write_text("old")
    return folder


def test_replaces_its_own_names_and_no_others(wheels, dist):
    publish(wheels, dist)
    assert snapshot(dist) == {
        "a.whl": b"new",
        "b.whl": b"new",
        "c.whl": b"new",
        "other.whl": b"old",
    }


def test_an_identical_wheel_is_not_rewritten(wheels, dist):
    publish(wheels, dist)
    inode = (dist / "a.whl").stat().st_ino
    publish(wheels, dist)
    assert (dist / "a.whl").stat().st_ino == inode


@pytest.mark.parametrize("victim", ["a.whl", "b.whl", "c.whl"])
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.EIO, "I/O error"), BuilderError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_rename_undoes_the_others(wheels, dist, monkeypatch, victim, fault, raised):
    before, replace = snapshot(dist), Path.replace

    def faulty(source, destination):
        if source.match(f"arriving/{victim}"):
            raise fault
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", faulty)
    with pytest.raises(raised):
        publish(wheels, dist)
    assert snapshot(dist) == before


def test_a_full_disk_leaves_no_new_folder(wheels, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BuilderError, match="No space left"):
        publish(wheels, tmp_path / "new" / "dist")
    assert not (tmp_path / "new").exists()


def test_a_folder_in_a_wheels_place_is_left_alone(wheels, dist):
    (dist / "b.whl").mkdir()
    (dist / "b.whl" / "notes").write_text("mine")
    before = snapshot(dist)
    with pytest.raises(BuilderError):
        publish(wheels, dist)
    assert snapshot(dist) == before


def project(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(folder.parent.name)
    return folder


def test_a_folder_loses_only_the_files_of_the_last_build(tmp_path, dist):
    publish([project(tmp_path / "one" / "lib", "setup.py", "gone/a.py", "b.py")], dist)
    (dist / "lib" / "gone" / "mine.txt").write_text("mine")
    publish([project(tmp_path / "two" / "lib", "setup.py")], dist)
    kept = {k: v for k, v in snapshot(dist / "lib").items() if v and not k.startswith(".")}
    assert kept == {"setup.py": b"two", "gone/mine.txt": b"mine"}


def test_a_folder_of_the_users_stops_the_whole_set(tmp_path, wheels, dist):
    project(dist / "lib", "source.cc")
    before = snapshot(dist)
    with pytest.raises(BuilderError, match="did not make"):
        publish([*wheels, project(tmp_path / "one" / "lib", "setup.py")], dist)
    assert snapshot(dist) == before


def test_a_users_file_is_not_replaced_by_one_that_the_build_now_makes(tmp_path, dist):
    publish([project(tmp_path / "one" / "lib", "setup.py")], dist)
    before = snapshot(project(dist / "lib", "both/mine.py"))
    with pytest.raises(BuilderError, match=r"mine\.py, which jaxlib-builder did not write"):
        publish([project(tmp_path / "two" / "lib", "both/mine.py")], dist)
    assert snapshot(dist / "lib") == before
    publish([project(tmp_path / "three" / "lib", "both/built.py")], dist)
    assert (dist / "lib" / "both" / "mine.py").read_text() == "dist"


def test_a_folder_that_cannot_be_listed_is_not_dropped(tmp_path, dist, monkeypatch):
    publish([lib := project(tmp_path / "one" / "lib", "setup.py")], dist)
    project(dist / "lib", "private/mine.txt")
    before, iterdir = snapshot(dist), Path.iterdir

    def guarded(folder):
        if folder.name == "private":
            raise PermissionError(errno.EACCES, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    with pytest.raises(BuilderError, match="Permission denied"):
        publish([lib], dist)
    assert snapshot(dist) == before


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("renames", range(4))
def test_an_undo_that_fails_too_loses_nothing(tmp_path, dist, monkeypatch, fault, renames):
    publish([project(tmp_path / "one" / "lib", "setup.py")], dist)
    project(dist / "lib", "mine.txt")
    lib, steps, replace = project(tmp_path / "two" / "lib", "setup.py"), count(), Path.replace

    def failing_for_good(source, destination):
        if next(steps) >= renames:
            raise fault
        return replace(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing_for_good)
        with pytest.raises((BuilderError, KeyboardInterrupt)):
            publish([lib], dist)
    (dist / "lib").mkdir(exist_ok=True)  # As an editor might.
    publish([lib], dist)
    assert [(dist / "lib" / n).read_text() for n in ("setup.py", "mine.txt")] == ["two", "dist"]
    assert not list(dist.glob(".*"))


def test_publishers_to_one_folder_take_turns(tmp_path, dist):
    trees = [project(tmp_path / name / "lib", "setup.py") for name in ("one", "two")]
    publish(trees[:1], dist)
    project(dist / "lib", "mine.txt")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda tree: publish([tree], dist), trees * 15))
    assert (dist / "lib" / "mine.txt").read_text() == "dist"
    assert not list(dist.glob(".*"))


def test_a_build_keeps_out_of_a_release_folder(run, tmp_path):
    folder = shutil.copytree(CHECKOUT / "tests" / "stored" / "release", tmp_path / "release")
    done = run(f"--output_path={folder}")
    assert (done.status, "holds a release" in done.err) == (2, True)
