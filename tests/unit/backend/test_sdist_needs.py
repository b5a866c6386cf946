"""Which untracked files stop an sdist, in a project made by `init`."""

import pytest

from jaxlib_builder.backend import sdist
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.scaffold import draft_project, write_project
from jaxlib_builder.workspaces import find_workspace
from support.projects import write_files

EXCLUDING = 'filegroup(name = "a", srcs = glob(["data/*.txt"], exclude = ["data/secret.txt"]))'
LOCAL = 'local_repository(name = "x", path = "third_party/x")'


@pytest.fixture
def sources(tmp_path, monkeypatch):
    draft = draft_project(root := tmp_path / "my-kernels", None, None)
    write_project(draft)

    def sources(untracked, tracked_file="BUILD.bazel", line="", *, has_git=True):
        monkeypatch.setattr(sdist, "tracked_files", lambda _: set(draft.files) if has_git else None)
        write_files(root, {tracked_file: f"{draft.files[tracked_file]}\n{line}\n"})
        return sdist.sources_of(find_workspace(write_files(root, untracked)).project).keys()

    return sources


def test_files_that_no_glob_takes_are_left_out_and_stop_nothing(sources):
    strays = {"kernels/NOTES.md", "kernels/cpu.cc.orig", "kernels/.cpu.cc.swp", "data/secret.txt"}
    assert not sources(strays, line=EXCLUDING) & strays


@pytest.mark.parametrize(
    ("untracked", "tracked_file", "line"),
    [
        ("kernels/new.cxx", "BUILD.bazel", ""),
        ("data/table.txt", "BUILD.bazel", EXCLUDING),
        ("flags.bazelrc", ".bazelrc", "import %workspace%/flags.bazelrc"),
        ("third_party/x/WORKSPACE", "WORKSPACE", LOCAL),
    ],
)
def test_an_untracked_file_that_the_build_needs_is_named(sources, untracked, tracked_file, line):
    with pytest.raises(RefusedError, match=f"needs {untracked}"):
        sources([untracked], tracked_file, line)


def test_without_git_an_imported_rc_file_ships_though_hidden(sources):
    held = sources([".flags", ".env"], ".bazelrc", "import %workspace%/.flags", has_git=False)
    assert held & {".flags", ".env"} == {".flags"}
