"""Wheels and trees at and past the limits: what is freed, and what is refused."""

import gc
import weakref
import zipfile

import pytest

from jaxlib_builder import verify
from jaxlib_builder.backend.sdist import sources_of
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.output.editable import _defer_to
from jaxlib_builder.verify import reading
from jaxlib_builder.wheels import archive
from jaxlib_builder.wheels.archive import MAX_DEPTH, Archive
from jaxlib_builder.wheels.tree import pack_tree
from support.binaries import elf
from support.projects import project_in, write_files
from support.wheels import checks, findings, make_wheel, wheel_members


def test_a_member_is_freed_without_the_garbage_collector(tmp_path):
    gc.disable()
    try:
        with Archive(make_wheel(tmp_path)) as opened:
            member = opened.open(opened.infos[0])
            member.read(8)
            reference, member = weakref.ref(member), None
            assert reference() is None
    finally:
        gc.enable()


def test_the_members_of_a_large_set_are_still_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(verify, "_WORTH_SHELVING", 0)
    wheels = [
        make_wheel(
            tmp_path, "a-1", {"a/x.so": elf("liby.so", runpath="$ORIGIN/../b"), "same": b""}
        ),
        make_wheel(tmp_path, "b-1", {"b/liby.so": elf()}),
        make_wheel(tmp_path, "c-1", {"same": b""}),
    ]
    assert [(each.check, each.member) for each in findings(*wheels)] == [("file-conflict", "same")]


def test_too_many_binaries(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_MAX_BINARIES", 2)
    assert checks(make_wheel(tmp_path, files={f"{n}.so": elf() for n in "ab"})) == []
    assert checks(make_wheel(tmp_path, files={f"{n}.so": elf() for n in "abc"})) == ["limits"]


@pytest.mark.parametrize(
    ("file", "line", "count"),
    [
        ("METADATA", "Requires-Dist: a\n", 10_001),
        ("entry_points.txt", "a=b\n", 10_001),
        ("jaxlib-builder.json", "[],", 100_001),
    ],
)
def test_metadata_of_too_many_parts(tmp_path, file, line, count):
    assert checks(make_wheel(tmp_path, dist_info={file: line * count})) == ["limits"]


def test_a_long_description_is_within_the_limits(tmp_path):
    assert checks(make_wheel(tmp_path, metadata="\ntext" * 20_000)) == []


def unpacked(tmp_path, *names):
    members = wheel_members("pkg-1.0", dict.fromkeys(names, b""))
    return write_files(tmp_path / "tree", {name: text.decode() for name, text in members.items()})


def test_wide_names_count_fourfold_in_verify_and_pack(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_DIRECTORY_BYTES", 800)
    assert checks(make_wheel(tmp_path, files={"e" * 200: b""})) == []
    assert checks(make_wheel(tmp_path, files={"é" + "e" * 199: b""})) == ["limits"]
    with pytest.raises(RefusedError, match="zip directory past the limit"):
        pack_tree(unpacked(tmp_path, "é" + "e" * 199), tmp_path)


def test_pack_and_verify_agree_on_the_deepest_member(tmp_path):
    deepest = "d/" * MAX_DEPTH + "file"
    with zipfile.ZipFile(wheel := pack_tree(unpacked(tmp_path, deepest), tmp_path)) as packed:
        assert deepest in packed.namelist()
    assert checks(wheel) == []
    assert checks(make_wheel(tmp_path, files={f"d/{deepest}": b""})) == ["limits"]


@pytest.fixture
def make_deep():
    """Makes a file 1,100 folders down, and removes them, which pytest could not."""
    made = []

    def make(folder):
        for _ in range(1100):
            (folder := folder / "d").mkdir()
            made.append(folder)
        (folder / "file").touch()
        return folder / "file"

    yield make
    (made[-1] / "file").unlink()
    for folder in reversed(made):
        folder.rmdir()


def test_pack_refuses_a_very_deep_tree(tmp_path, make_deep):
    make_deep(tree := unpacked(tmp_path))
    with pytest.raises(RefusedError, match="tree/d has folders nested past the limit of 100"):
        pack_tree(tree, tmp_path)


def test_a_very_deep_package_is_a_problem(tmp_path, make_deep):
    make_deep(write_files(tmp_path, ["splines/a.txt"]) / "splines")
    (problem,) = project_in(tmp_path).packages.problems
    assert "is nested past the limit of 100 folders" in problem.message


def test_a_very_deep_folder_outside_the_packages_can_be_listed(tmp_path, make_deep):
    file = make_deep(write_files(tmp_path, ["splines/__init__.py"]))
    assert file in sources_of(project_in(tmp_path)).values()


def test_an_editable_install_passes_over_a_very_deep_folder(tmp_path, make_deep):
    make_deep(source := write_files(tmp_path / "source", ["module.py"]))
    _defer_to(source, tmp_path / "built")
    assert [path.name for path in (tmp_path / "built").iterdir()] == ["module.py"]
