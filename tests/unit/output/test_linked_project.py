import importlib
import importlib.resources
import site
import sys
from pathlib import Path

import pytest

from jaxlib_builder.output.editable import BACKEND_FOLDER, link_project, unpack
from support import members_of, write_zip
from support.projects import project_in, write_files


def editable_folder(wheel, project, output_dir):
    folder = unpack(wheel, output_dir)
    link_project(folder, project)
    return folder


@pytest.fixture(autouse=True)
def forgetting_imports(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield
    ours = ("linked", "top", "single", "space")
    for name in [name for name in sys.modules if name.partition(".")[0] in ours]:
        del sys.modules[name]


@pytest.fixture
def sources(tmp_path):
    (folder := tmp_path / "project" / "src" / "linked").mkdir(parents=True)
    for name, text in {"__init__.py": "from .built import X\n", "old.py": "", "data": "1"}.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(params=["dist", "dïst\nimport os"])
def load(request, sources, tmp_path, monkeypatch):
    """Links a wheel of `sources` and one built module, and puts its .pth file to work."""
    (dist := tmp_path / request.param).mkdir()
    members = {f"linked/{path.name}": path.read_bytes() for path in sources.iterdir()}
    members |= {"linked/built.py": "X = 1", "linked-1.dist-info/METADATA": "Name: linked"}
    wheel = write_zip(dist / "linked-1-cp311-cp311-linux_x86_64.whl", members)
    folder = editable_folder(wheel, project_in(tmp_path / "project", name="linked"), dist)

    editable = members_of(folder / BACKEND_FOLDER / wheel.name)
    assert editable["linked-1.dist-info/METADATA"] == b"Name: linked"
    (tmp_path / "linked.pth").write_bytes(editable["linked.pth"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    site.addpackage(str(tmp_path), "linked.pth", set())
    return importlib.import_module


def test_the_package_is_its_sources_with_what_was_built(load, sources):
    (sources / "new.py").write_text("Y = 2")
    (sources / "data").write_text("2")
    (sources / "old.py").unlink()
    package = load("linked")
    assert (package.__file__, package.X) == (str(sources / "__init__.py"), 1)
    assert load("linked.new").Y == 2
    assert (importlib.resources.files(package) / "data").read_text() == "2"
    with pytest.raises(ModuleNotFoundError):
        load("linked.old")


def test_sources_that_have_moved_are_named(load, sources):
    sources.rename(sources.with_name("moved"))
    with pytest.raises(ImportError, match=r"is an editable install, and .* is gone"):
        load("linked")


def test_any_layout_imports_what_was_built_for_it(tmp_path, monkeypatch):
    """Subpackages, a single module, a namespace, a plugin's module and a library for ctypes."""
    sources = {
        "lib/top/__init__.py": "",
        "lib/top/sub/__init__.py": "",
        "lib/top/sub/user.py": "",
        "lib/top/version.py": "X = 'stale'",
        "lib/top/tables/a.csv": "1",
        "single.py": "X = 'single'",
        "space/inner/__init__.py": "",
    }
    root = write_files(tmp_path / "project", sources)
    table = 'packages = ["lib/top", "single.py", "space"]\n'
    table += '[tool.setuptools_scm]\nversion_file = "lib/top/version.py"'
    project = project_in(root, name="top", workspace=table)
    built = {
        "top/sub/cpu.py": "X = 'cpu'",
        "space/inner/cpu.py": "X = 'inner'",
        "space/inner/libk.so": "",
    }
    built |= {"top/version.py": "X = 'made'"}
    wheels = {
        "top": {name.removeprefix("lib/"): text for name, text in sources.items()} | built,
        "top_cuda12": {"top/sub/gpu.py": "X = 'gpu'", "top/sub/libk.so": "", "top/libk.so": ""},
    }
    for name, members in wheels.items():
        path = tmp_path / f"{name}-1-py3-none-any.whl"
        write_zip(path, members | {f"{name}-1.dist-info/METADATA": ""})
        monkeypatch.syspath_prepend(editable_folder(path, project, tmp_path))
    write_files(root, {"lib/top/sub/new.py": "X = 'new'", "single.py": "X = 'edited'"})

    names = (
        "top.sub.cpu",
        "top.sub.gpu",
        "top.sub.new",
        "top.version",
        "single",
        "space.inner.cpu",
    )
    values = [importlib.import_module(name).X for name in names]
    assert values == ["cpu", "gpu", "new", "made", "edited", "inner"]
    assert Path(sys.modules["top"].__file__).with_name("tables").joinpath("a.csv").exists()
    assert (root / "space" / "inner" / "__init__.py").read_text() == ""
    for name in ("top", "top.sub.user", "space.inner"):
        file = Path(importlib.import_module(name).__file__)
        assert file.with_name("libk.so").exists()
        assert file.resolve().is_relative_to(root)
