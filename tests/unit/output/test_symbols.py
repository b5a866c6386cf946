"""Separate debug symbols stay with their wheels, in dist/ and in a release folder."""

import json
import shutil

import pytest

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.output.publish import publish
from jaxlib_builder.output.stale import set_aside_stale_wheels
from jaxlib_builder.output.swap import Swap
from jaxlib_builder.release.cell import file_record
from jaxlib_builder.release.folder import ReleaseFolder
from jaxlib_builder.release.manifest import CellRecord, Identity, Manifest
from jaxlib_builder.release.parts import Part, join
from jaxlib_builder.system.files import sha256_of
from support import snapshot
from support.wheels import make_wheel

CELLS = ["cpu-py3.12", "cuda12-py3.12"]


@pytest.fixture
def build(tmp_path):
    """Publishes a wheel whose one library has that build id, as a build does."""

    def run(folder, stem, build_id, sources=None):
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        record = {"sources": sources or {}, "debug_symbols": {"k/lib.so": build_id}}
        wheel = make_wheel(scratch, stem, dist_info={"jaxlib-builder.json": json.dumps(record)})
        (symbols := scratch / "symbols").write_text(f"lines of {build_id}")
        publish([wheel], folder, {build_id: symbols})
        return folder / wheel.name

    return run


@pytest.fixture
def release(build, tmp_path):
    """Writes one cell to a release folder. `build_ids` has one id for each of its wheels."""

    def run(folder, version, build_ids, cell=CELLS[0], force=False):
        shutil.rmtree(built := tmp_path / "cell", ignore_errors=True)
        names = zip(("k", "k_cuda12"), build_ids, strict=False)
        wheels = [build(built, f"{name}-{version}", build_id) for name, build_id in names]
        files = {wheel.name: file_record(wheel, []) for wheel in wheels}
        record = CellRecord(cell, "", "3.12", list(files), True, "1", None, None, [], [])
        identity = Identity("k", version, "release", "abc", None, CELLS)
        joined = join([Part(built, Manifest(identity, [record], files))])
        ReleaseFolder(folder, force).write(joined.manifest, joined.paths)
        return folder

    return run


def ids_in(folder):
    """The build ids that a debuginfod client would find, if gdb would find the same files."""
    served = {p.parent.name: p.read_text() for p in folder.glob("symbols/buildid/*/debuginfo")}
    linked = {p.parent.name + p.stem: p.read_text() for p in folder.glob("symbols/.build-id/*/*")}
    assert served == linked == {build_id: f"lines of {build_id}" for build_id in served}
    return sorted(served)


def checked_manifest(folder):
    """The manifest, once the checksums have been found to cover every wheel and file of symbols."""
    files = sorted([*folder.glob("*.whl"), *folder.glob("symbols/buildid/*/*")])
    sums = [f"{sha256_of(path)}  {path.relative_to(folder)}" for path in files]
    assert (folder / "SHA256SUMS").read_text().splitlines() == sums
    return json.loads((folder / "manifest.json").read_text())


def test_a_replaced_wheel_takes_only_its_own_symbols_along(build, tmp_path):
    dist = tmp_path / "dist"
    build(dist, "k-1", "aa11")
    build(dist, "k-2", "aa11")
    build(dist, "other-1", "bb11")
    (notes := dist / "symbols" / "buildid" / "aa11" / "notes").write_text("mine")
    build(dist, "k-1", "aa22")
    assert ids_in(dist) == ["aa11", "aa22", "bb11"]
    publish([make_wheel(tmp_path, "k-2")], dist)
    assert ids_in(dist) == ["aa22", "bb11"]
    assert notes.exists()


def test_symbols_follow_a_stale_wheel(build, tmp_path):
    dist = tmp_path / "dist"
    stale = build(dist, "k_cuda12-1", "bb11", sources={"deleted.cu": "0" * 16})
    assert set_aside_stale_wheels([build(dist, "k-1", "aa11")], dist, tmp_path, {}) == [stale.name]
    assert (ids_in(dist), ids_in(dist / ".stale")) == (["aa11"], ["bb11"])


def test_a_failed_publication_leaves_the_symbols_as_they_were(build, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError("No space left")

    build(dist := tmp_path / "dist", "k-1", "aa11")
    before = snapshot(dist)
    monkeypatch.setattr(Swap, "commit", fail)
    with pytest.raises(BuilderError, match="No space left"):
        build(dist, "k-1", "bb22")
    assert snapshot(dist) == before


def test_symbols_accumulate_over_versions(release, tmp_path):
    folder = release(tmp_path / "out", "1", ["aa11"])
    release(folder, "2", ["aa22"])
    release(folder, "2", ["aa33"], force=True)
    assert ids_in(folder) == ["aa11", "aa33"]
    assert checked_manifest(folder)["files"][0]["symbols"][0]["build_id"] == "aa33"


def test_a_wheel_stays_listed_without_its_deleted_symbols(release, tmp_path):
    folder = release(tmp_path / "out", "1", ["aa11"])
    shutil.rmtree(folder / "symbols")
    (earlier,) = checked_manifest(release(folder, "2", ["aa22"]))["other_releases"]
    assert [file.get("symbols") for file in earlier["files"]] == [None]


def test_a_file_of_the_users_is_not_replaced_by_symbols(release, tmp_path):
    (mine := tmp_path / "out/symbols/buildid/aa11/debuginfo").parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(RefusedError, match="is in the way"):
        release(tmp_path / "out", "1", ["aa11"])
    assert mine.read_text() == "mine"


def test_a_merge_takes_the_symbols_of_the_wheels_that_it_publishes(release, run, tmp_path):
    parts, merged = tmp_path / "parts", tmp_path / "merged"
    release(parts / "a", "1", ["aa11"])
    release(parts / "b", "1", ["aa11", "bb11"], cell=CELLS[1])
    shutil.rmtree(parts / "b" / "symbols" / ".build-id")  # Uploads often skip hidden folders.
    merge = ("release", f"--merge={parts}", f"--output_path={merged}")
    assert run(*merge).status == 0
    assert ids_in(merged) == ["aa11", "bb11"]
    checked_manifest(merged)

    (parts / "b" / "symbols" / "buildid" / "bb11" / "debuginfo").unlink()
    assert "bb11/debuginfo is missing" in " ".join(run(*merge).err.split())
