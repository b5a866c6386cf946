import os
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest

from jaxlib_builder import backend
from jaxlib_builder.backend import Request
from jaxlib_builder.scaffold import draft_project, write_project
from jaxlib_builder.system import process
from support import CHECKOUT

NIGHTLY = {"wheel_type": "nightly", "wheel_build_date": "2030-01-02"}


@pytest.fixture(autouse=True)
def no_git(monkeypatch):
    monkeypatch.setattr(process, "ask", lambda *_, **__: None)


@pytest.fixture
def project(tmp_path, monkeypatch):
    write_project(draft_project(folder := tmp_path / "my-kernels", None, None))
    monkeypatch.chdir(folder)
    return folder


def sdist(folder, settings=None):
    return folder / backend.build_sdist(str(folder), settings)


def contents(path):
    with tarfile.open(path) as archive:
        return {
            entry.name.partition("/")[2]: entry.linkname or archive.extractfile(entry).read()
            for entry in archive
        }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_the_sdist_depends_on_contents_alone(project, tmp_path, monkeypatch):
    first = sdist(tmp_path / "first").read_bytes()
    monkeypatch.chdir(elsewhere := shutil.copytree(project, tmp_path / "elsewhere"))
    os.utime(elsewhere / "BUILD.bazel", (0, 0))
    (elsewhere / "WORKSPACE").chmod(0o600)
    sdist(elsewhere / "out")
    assert sdist(elsewhere / "out").read_bytes() == first


def test_outputs_environments_and_credentials_stay_out_with_no_gitignore(project, tmp_path):
    (project / ".gitignore").unlink()
    expected = contents(sdist(tmp_path)).keys()
    strays = (".jax_configure.bazelrc", "dist/a.whl", "e/pyvenv.cfg", "src/__pycache__/a", ".git/x")
    write(project, dict.fromkeys(strays, ""))
    (project / "bazel-out").symlink_to(tmp_path)
    assert contents(sdist(tmp_path)).keys() == expected


def test_the_nearest_gitignore_decides(project, tmp_path):
    ignores = {".gitignore": "*.log\ndata/\n", "a/.gitignore": "!keep.log\n/b.txt\n"}
    files = ("top.log", "data/x", "a/keep.log", "a/drop.log", "a/b.txt", "a/c/b.txt")
    write(project, ignores | dict.fromkeys(files, ""))
    assert contents(sdist(tmp_path)).keys() & set(files) == {"a/keep.log", "a/c/b.txt"}


def test_links_survive_unpacking_or_are_refused(project, tmp_path, capsys):
    (project / "terms.txt").write_text("terms")
    (project / "LICENSE").symlink_to("terms.txt")
    (project / "include").symlink_to("kernels")
    members = contents(sdist(tmp_path))
    assert (members["LICENSE"], members["include"]) == (b"terms", "kernels")

    (project / "outside").symlink_to("..")
    with pytest.raises(SystemExit, match="2"):
        sdist(tmp_path)
    assert "outside links to .." in capsys.readouterr().err


def test_a_stamp_is_written_into_the_sdist_and_not_added_again(project, tmp_path, monkeypatch):
    original = (project / "pyproject.toml").read_text()
    members = contents(sdist(tmp_path, NIGHTLY))
    stamped = original.replace('version = "0.1.0"', 'version = "0.1.0.dev20300102"')
    assert members["pyproject.toml"].decode() == stamped
    assert b"\nVersion: 0.1.0.dev20300102\n" in members["PKG-INFO"]

    write(tmp_path / "unpacked", {name: text.decode() for name, text in members.items()})
    monkeypatch.chdir(tmp_path / "unpacked")
    request = Request.read(NIGHTLY)
    assert str(request.workspace.stamped_project(request.settings).version) == "0.1.0.dev20300102"


def test_this_repositorys_kernel_sdist_builds_with_its_own_backend(workspace, tmp_path):
    write(workspace, {"jaxlib_builder/backend/__init__.py": ""})
    members = contents(sdist(tmp_path))
    assert b"\nLicense-File: plugins/python/LICENSE\n" in members["PKG-INFO"]
    assert "plugins/python/LICENSE" in members
    top = tomllib.loads(members["pyproject.toml"].decode())
    tool = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    assert "project" not in top
    assert top["build-system"] == {
        "requires": tool["project"]["dependencies"],
        "build-backend": "jaxlib_builder.backend",
        "backend-path": ["."],
    }


def test_only_config_settings_choose_the_wheel_and_the_python(project):
    Path("jaxlib-builder.toml").write_text(
        'wheels = ["jaxlib", "cuda-plugin"]\npython_version = ["3.12", "3.13"]\njobs = 3\n'
    )
    settings = Request.read(None).settings
    assert (settings.wheels, settings.python_version, settings.jobs) == (("jaxlib",), None, 3)
    given = {"--wheels": "cuda-plugin", "python-version": "3.13", "bazel_options": ["-s", "-k"]}
    settings = Request.read(given).settings
    assert (settings.wheels, settings.python_version) == (("jax-cuda-plugin",), "3.13")
    assert settings.bazel_options == ("-s", "-k")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wheels": "jaxlib,jax-cuda-plugin"}, "returns one wheel"),
        ({"python_version": "3.12,3.13"}, "returns one wheel"),
        ({"editable": "true"}, "pip install -e"),
        ({"whels": "jaxlib"}, "Did you mean wheels?"),
        ({"wheels": "jax"}, "needs a JAX checkout"),
    ],
)
def test_a_bad_setting_ends_the_hook_with_a_message(project, tmp_path, capsys, settings, message):
    with pytest.raises(SystemExit, match="2"):
        backend.build_wheel(str(tmp_path), settings)
    assert message in capsys.readouterr().err


def test_a_folder_that_is_no_workspace_is_refused(project, tmp_path, capsys):
    (project / "WORKSPACE").unlink()
    with pytest.raises(SystemExit, match="2"):
        sdist(tmp_path)
    assert "is not a kernel workspace" in capsys.readouterr().err
