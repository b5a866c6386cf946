import importlib.metadata
import json
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from jaxlib_builder.project.builder_url import installed_from
from jaxlib_builder.store.rules import Rules
from support import snapshot

URL = "git+https://example.com/jaxlib-builder.git"


def requirement_in(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["build-system"]["requires"][0]


def test_the_name_follows_the_folder_and_fills_every_blank(run, tmp_path):
    folder = tmp_path / "a b" / "Fast.Ops"
    report = run("init", str(folder), "--json").json
    files = {name: text for name, text in snapshot(folder).items() if text is not None}
    assert (report["name"], report["files"]) == ("Fast.Ops", sorted(files))
    assert b"from fast_ops import" in files["tests/test_softsign.py"]
    assert "src/fast_ops/__init__.py" in files
    assert files["BUILD.bazel"].count(b"\n") <= 26


def test_a_dry_run_writes_nothing(run, tmp_path):
    assert "BUILD.bazel" in run("init", str(tmp_path / "new"), "--dry_run").out
    assert not (tmp_path / "new").exists()


def test_other_files_may_be_there_already(run, tmp_path):
    (folder := tmp_path / "new").mkdir()
    (folder / "README.md").write_text("mine")
    (folder / ".gitignore").write_text("*.log\n")
    report = run("init", str(folder), "--json").json
    assert (report["adopted"], report["extended"]) == (False, [".gitignore"])
    assert (folder / "README.md").read_text() == "mine"
    assert (folder / ".gitignore").read_text().startswith("*.log\n\n/.cache/\n")
    assert "/compile_commands.json\n" in (folder / ".gitignore").read_text()


def link_to_nowhere(path):
    path.symlink_to("nowhere")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        *((name, link_to_nowhere) for name in ("pyproject.toml", "tests", ".gitignore")),
        *((name, Path.touch) for name in ("tests", "WORKSPACE")),
        (".gitignore", Path.mkdir),
    ],
)
def test_nothing_is_written_if_anything_is_in_the_way(run, tmp_path, name, make):
    (folder := tmp_path / "new").mkdir()
    make(folder / name)
    done = run("init", str(folder))
    assert (done.status, name in done.err) == (2, True)
    assert [path.name for path in folder.iterdir()] == [name]


def test_a_failure_half_way_takes_back_what_was_written(run, tmp_path, monkeypatch):
    replace = Path.replace

    def replace_until_full(draft, path):
        if path.name == "gpu.cu":
            raise OSError(28, "No space left on device", str(path))
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", replace_until_full)
    done = run("init", str(tmp_path / "deep" / "new"))
    assert (done.status, "No space left" in done.err) == (1, True)
    assert not (tmp_path / "deep").exists()


def test_a_killed_init_is_finished_by_the_next(run, tmp_path):
    run("init", str(folder := tmp_path / "new"))
    whole = snapshot(folder)
    (folder / "pyproject.toml").unlink()
    assert run("init", str(folder)).status == 0
    assert snapshot(folder) == whole
    assert run("init", str(folder), "--json").json["files"] == []


@pytest.mark.parametrize(
    "name",
    [*("", "a b", 'a"', "é", "-a", "a\n", "3d", "class", "json", "a" * 300), "JAX", "numpy"],
)
def test_a_name_that_pip_or_python_cannot_use_is_refused(run, tmp_path, name):
    done = run("init", str(tmp_path / "new"), f"--name={name}")
    assert (done.status, "--name" in done.err) == (2, True)
    assert not (tmp_path / "new").exists()


def test_the_url_reaches_both_files(run, tmp_path):
    run("init", str(tmp_path / "new"), f"--builder_url={URL}@v1")
    assert requirement_in(tmp_path / "new") == f"jaxlib-builder @ {URL}@v1"
    assert f'"{URL}@v1"' in (tmp_path / "new/.github/workflows/wheels.yml").read_text()


def test_the_workflow_installs_qemu_before_it_releases(run, tmp_path):
    run("init", str(tmp_path / "new"))
    workflow = (tmp_path / "new/.github/workflows/wheels.yml").read_text()
    assert "qemu-user" in workflow.partition("Write the release")[0]


def test_without_a_url_the_requirement_asks_no_index(run, tmp_path):
    assert "not on PyPI" in run("init", str(tmp_path / "new")).out
    assert requirement_in(tmp_path / "new").startswith("jaxlib-builder @ file:///set-the-URL")


@pytest.mark.parametrize(
    "url",
    [
        "/src/tool",
        "git+file:///src",
        "https://secret@host/x",
        "https://h/${{ x }}",
        "https://[",
        "",
    ],
)
def test_a_url_that_must_not_be_committed_is_refused(run, tmp_path, url):
    done = run("init", str(tmp_path / "new"), f"--builder_url={url}")
    assert (done.status, "secret" in done.err) == (2, False)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://example.com/t.git", "git+https://example.com/t.git@abc"),
        ("ssh://git@example.com/t.git", "git+ssh://git@example.com/t.git@abc"),
        ("https://me:secret@example.com/t.git", None),
        ("file:///src/t", None),
    ],
)
def test_only_a_remote_origin_is_passed_on(monkeypatch, url, expected):
    record = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    distribution = SimpleNamespace(read_text=lambda _: record)
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _: distribution)
    assert installed_from() == expected


@pytest.mark.parametrize(
    ("file", "line", "is_lent"),
    [
        ("WORKSPACE", '# workspace(name = "jaxlib_builder")', True),
        ("WORKSPACE", 'local_repository(\n    name = "jaxlib_builder",\n    path = "x",\n)', False),
        (".bazelrc", "common --override_repository=jaxlib_builder=/x", False),
    ],
)
def test_rules_are_lent_only_to_a_workspace_without_any(run, plan, tmp_path, file, line, is_lent):
    run("init", str(folder := tmp_path / "new"))
    (folder / file).write_text(line)
    options = " ".join(plan(f"--workspace={folder}")["options"])
    assert ("--override_repository=jaxlib_builder=" in options) == is_lent
    assert not (tmp_path / "cache").exists()


def test_the_copied_rules_name_their_own_folder_however_it_is_spelled(tmp_path):
    rules = Rules.of_this_tool(tmp_path / 'a "cache"')
    rules.ensure()
    rules.ensure()
    assert list(rules.folder.parent.iterdir()) == [rules.folder]
    assert r"a \"cache\"/rules/" in rules.rc_file.read_text()
    assert "%workspace%" not in rules.rc_file.read_text()
    assert (rules.folder / "plugins" / "runtime" / "registry.h").is_file()
