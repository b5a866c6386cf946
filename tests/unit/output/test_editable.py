"""What a user saves into an editable folder survives the next build."""

from pathlib import Path

import pytest

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.output.publish import publish
from support import snapshot
from support.projects import write_files


@pytest.fixture
def rebuild(tmp_path):
    def rebuild(text):
        built = write_files(tmp_path / text / "lib", {"setup.py": text, "a/built.py": text})
        publish([built], tmp_path / "dist")

    rebuild("first")
    return rebuild


@pytest.fixture
def lib(tmp_path):
    return tmp_path / "dist" / "lib"


def save_as_the_swap_starts(monkeypatch, folder, files):
    replace = Path.replace

    def saving_first(source, destination):
        if source == folder:
            write_files(folder, files)
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", saving_first)


def test_a_file_saved_while_the_folder_is_published_stays(rebuild, lib, monkeypatch):
    write_files(lib, {"notes.txt": "early"})
    saved = {"notes.txt": "late", "a/new/more.txt": "late", "a/built.py": "late"}
    save_as_the_swap_starts(monkeypatch, lib, saved)
    rebuild("second")
    assert {k: v for k, v in snapshot(lib).items() if v and not k.startswith(".")} == {
        "setup.py": b"second",
        "a/built.py": b"second",
        "a/built.py.kept1": b"late",
        "a/new/more.txt": b"late",
        "notes.txt": b"late",
    }


def test_a_file_that_is_open_goes_on_being_written(rebuild, lib):
    with (lib / "run.log").open("w") as log:
        rebuild("second")
        log.write("afterwards")
    assert (lib / "run.log").read_text() == "afterwards"


def test_an_edit_to_a_built_file_is_not_overwritten(rebuild, lib):
    before = snapshot(write_files(lib, {"a/built.py": "edited"}))
    with pytest.raises(BuilderError, match=r"a/built\.py, which jaxlib-builder did not write"):
        rebuild("second")
    assert snapshot(lib) == before
    rebuild("edited")  # The edit has been made in the sources too.
    assert (lib / "setup.py").read_text() == "edited"
    assert not list(lib.rglob("*.kept*"))
