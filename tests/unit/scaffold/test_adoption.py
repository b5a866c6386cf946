"""What `init` does to the files of a project that exists."""

import codecs
from pathlib import Path

import pytest

from jaxlib_builder.project import read_project
from jaxlib_builder.project.manifest import read_manifest
from jaxlib_builder.store.locks import locked_versions
from support import snapshot
from support.adoption import MODULE, PYPROJECT, Adopted, write_files

DYNAMIC = PYPROJECT.replace('version = "1.0"', 'dynamic = ["version"]')
BACKEND = '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "other"\n'
FFI = '#include "xla/ffi/api/ffi.h"\n'


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a checkout"


@pytest.fixture
def adopt(run, folder):
    return lambda files: Adopted.by(run, write_files(folder, files))


def project_in(folder):
    return read_project(folder, read_manifest(folder / "pyproject.toml"))


def test_a_project_gets_no_sample_and_can_be_planned(adopt, plan, folder):
    adopted = adopt({})
    bazel_files = [".bazelignore", ".bazelrc", ".bazelversion", ".gitignore", "BUILD.bazel"]
    assert adopted.report["files"] == [*bazel_files, "WORKSPACE", "pyproject.toml"]
    assert (adopted.report["name"], adopted.left_to_do) == ("waves", "")
    assert adopted.tables == {"workspace": {"schema": 1, "wheels": {"jaxlib": "//:wheel_cpu"}}}
    assert adopted.pyproject["build-system"]["build-backend"] == "jaxlib_builder.backend"
    assert "//:wheel_cpu" in plan(f"--workspace={folder}")["commands"][0]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_files_are_only_added_to_and_only_once(adopt, run, folder, mark, newline):
    texts = {
        "pyproject.toml": f"[tool.a]\nb = 'é'  # Why.\n{PYPROJECT}[tool.c]\n{BACKEND}".encode(),
        ".gitignore": b"# Caf\xe9\ndist\n*.o",
        ".bazelrc": b"build -s\n",
    }
    before = {name: mark + text.replace(b"\n", newline) for name, text in texts.items()}
    assert adopt(before).report["extended"] == sorted(before)
    for name, text in before.items():
        after = (folder / name).read_bytes()
        assert after.startswith(text)
        assert after.count(b"\n") == after.count(newline)
    assert b"/dist/" not in (folder / ".gitignore").read_bytes()
    whole = snapshot(folder)
    assert "lacks no file" in run("init", str(folder)).out
    assert snapshot(folder) == whole


def test_our_tables_gain_only_the_keys_that_they_lack(adopt, folder):
    ours = "[tool.jaxlib-builder.workspace]\nschema = 1  # Mine.\n\n"
    ours += '[tool.jaxlib-builder.libraries]\nfftw = "3.3.10"\n\n'
    source = f"#include <fftw3.h>\n#include <Eigen/Core>\n{MODULE}"
    adopted = adopt({"pyproject.toml": ours + PYPROJECT, "src/core.cc": source})
    assert adopted.tables["libraries"] == {"fftw": "3.3.10", "eigen": ">=3.4,<4"}
    assert adopted.tables["workspace"]["wheels"] == {"jaxlib": "//:wheel_cpu"}
    assert "schema = 1  # Mine.\n" in (folder / "pyproject.toml").read_text()


@pytest.mark.parametrize("text", ["[project", f"tool = {{ a = 1 }}\n{PYPROJECT}"])
def test_a_pyproject_that_cannot_be_extended_stops_everything(run, folder, text):
    before = snapshot(write_files(folder, {"pyproject.toml": text}))
    done = run("init", str(folder))
    assert (done.status, "pyproject.toml" in done.err) == (2, True)
    assert snapshot(folder) == before


def test_a_name_other_than_the_projects_is_refused(run, folder):
    done = run("init", str(write_files(folder, {})), "--name=other")
    assert (done.status, "--name" in done.err) == (2, True)


def test_a_dry_run_says_what_is_left_and_writes_nothing(run, folder):
    before = snapshot(write_files(folder, {"pyproject.toml": PYPROJECT + BACKEND}))
    said = run("init", str(folder), "--dry_run").out
    assert "pyproject.toml (extended)\nLeft to do" in said
    assert snapshot(folder) == before


def test_a_failure_half_way_puts_extended_files_back(run, folder, monkeypatch):
    before = snapshot(write_files(folder, {".gitignore": "*.o\n"}))
    replace = Path.replace

    def replace_until_full(draft, path):
        if path.name == "pyproject.toml":
            raise OSError(28, "No space left on device", str(path))
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", replace_until_full)
    assert run("init", str(folder)).status == 1
    assert snapshot(folder) == before


def test_links_and_permissions_stay(adopt, folder):
    write_files(folder, {"ignores": "*.o\n"})
    (folder / ".gitignore").symlink_to("ignores")
    (folder / "pyproject.toml").chmod(0o600)
    adopt({})
    assert (folder / ".gitignore").is_symlink()
    assert "/bazel-*" in (folder / "ignores").read_text()
    assert (folder / "pyproject.toml").stat().st_mode & 0o777 == 0o600


def test_git_is_told_to_keep_our_files_that_a_pattern_would_hide(adopt, folder):
    adopt({".gitignore": ".*\n*.lock\n"})
    assert ".bazelrc" in project_in(folder).files
    assert "!/jaxlib-builder.lock\n" in (folder / ".gitignore").read_text()


def test_bazel_files_that_exist_are_kept(adopt, folder):
    mine = {"BUILD": "# Mine.\n", "WORKSPACE": "# Mine.\n", ".bazelversion": "7.4.1\n"}
    adopted = adopt(mine)
    assert {name: (folder / name).read_text() for name in mine} == mine
    assert not (folder / "BUILD.bazel").exists()
    assert "kernel_wheels(" in (folder / "BUILD.draft").read_text()
    assert "BUILD.draft" in adopted.left_to_do
    assert "kernel_toolchains()" in adopted.left_to_do


def test_a_build_folder_is_neither_a_build_file_nor_a_source(adopt, folder):
    output = {
        "BUILD/a.cc": MODULE,
        "build/a.cc": MODULE,
        "out/CMakeCache.txt": "",
        "out/a.cc": MODULE,
    }
    assert adopt(output).targets["core"]["srcs"] == ["src/core.cc"]
    assert {"build", "out"} < set((folder / ".bazelignore").read_text().split())


@pytest.mark.parametrize("files", [{"pyproject.toml": PYPROJECT + BACKEND}, {"setup.py": ""}])
def test_another_backend_is_never_replaced(adopt, files):
    adopted = adopt(files)
    assert "jaxlib_builder" not in str(adopted.pyproject.get("build-system"))
    assert 'build-backend = "jaxlib_builder.backend"' in adopted.left_to_do


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": 'V = "2.1"\nsetup(name="waves", version=V, install_requires=["jax>=0.7"])'},
        {
            "setup.cfg": "[metadata]\nname=waves\nversion=2.1\n"
            "[options]\ninstall_requires=\n jax>=0.7"
        },
    ],
)
def test_a_missing_project_table_is_drafted(adopt, files):
    adopted = adopt({"pyproject.toml": None, **files})
    expected = {"name": "waves", "version": "2.1", "dependencies": ["jax>=0.7"]}
    assert adopted.pyproject["project"] == expected
    assert "no [project] table" in adopted.left_to_do


@pytest.mark.parametrize(
    ("line", "said"),
    [('dynamic = ["readme"]', "readme dynamic"), ('requires-python = ">=4"', "--python_version")],
)
def test_what_a_build_would_refuse_in_the_project_table_is_left_to_do(adopt, line, said):
    assert said in adopt({"pyproject.toml": PYPROJECT + line}).left_to_do


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["lib/ripples/__init__.py", "lib/ripples/a/__init__.py"], ["lib/ripples"]),
        (["src/waves/__init__.py", "src/more/__init__.py"], ["src/waves", "src/more"]),
        (["python/waves/a.py", "python/b.py", "python/setup.py"], ["python/waves", "python/b.py"]),
        (["src/space/part/__init__.py", "tests/__init__.py"], ["src/space"]),
        (["ripples.py", "setup.py", "tests.py"], ["ripples.py"]),
        (["waves.py", "tools/__init__.py"], None),
        ([], []),
    ],
)
def test_packages_are_named_where_the_default_would_miss_them(adopt, folder, files, expected):
    adopted = adopt({"src/waves/__init__.py": None, **dict.fromkeys(files, "")})
    assert adopted.tables["workspace"].get("packages") == expected
    assert project_in(folder).packages.problems == ()


def test_the_old_backends_list_of_packages_comes_first(adopt):
    text = PYPROJECT + '[tool.scikit-build]\nwheel.packages = ["src/waves"]'
    others = dict.fromkeys(["src/a/__init__.py", "src/b.py", "src/c.py"], "")
    adopted = adopt({"pyproject.toml": text, "CMakeLists.txt": "install(FILES src/b.py)", **others})
    assert adopted.tables["workspace"]["packages"] == ["src/waves", "src/b.py"]


@pytest.mark.parametrize(
    ("requirement", "tables", "expected"),
    [
        ("jax", "", "0.10.2"),
        ("jax", '[build-system]\nrequires = ["jax==0.8.1"]', "0.8.1"),
        ("jax>=0.4.1", "", locked_versions("xla-ffi")[0]),
        ("numpy", '[project.optional-dependencies]\njax = ["jax>=0.7"]', None),
    ],
)
def test_an_oldest_jaxlib_is_set_where_none_will_do(adopt, requirement, tables, expected):
    text = PYPROJECT.replace("jax>=0.8.0", requirement) + tables
    adopted = adopt({"pyproject.toml": text, "src/core.cc": FFI + MODULE})
    assert adopted.tables["workspace"].get("oldest_jaxlib") == expected
    assert ("oldest_jaxlib" in adopted.left_to_do) == bool(expected)


@pytest.mark.parametrize(
    ("tables", "file", "text"),
    [
        (
            "[tool.scikit-build.metadata.version]\ninput = 'v.h'\nresult = '{a}.{b}'\n"
            "regex = 'A (?P<a>\\d+)\\s+B (?P<b>\\d+)'",
            "v.h",
            "A 4\nB 2",
        ),
        ("[tool.hatch.version]\npath = 'v.py'", "v.py", "__version__ = '4.2'"),
        ("[tool.hatch.version]\npath = 'v'\npattern = 'v(?P<version>.+)'", "v", "v4.2"),
        ("[tool.setuptools.dynamic]\nversion.file = ['VERSION']", "VERSION", "4.2\n"),
        ("[tool.setuptools.dynamic]\nversion.attr = 'waves.V'", "src/waves/_v.py", "V = '4.2'"),
        ("", "src/waves/__init__.py", "__version__ = '4.2'"),
    ],
)
def test_a_version_in_a_file_is_found_as_before(adopt, folder, tables, file, text):
    adopt({"pyproject.toml": DYNAMIC + tables, file: text})
    assert str(project_in(folder).metadata.version) == "4.2"


def test_a_version_from_git_gets_a_table_for_setuptools_scm(adopt):
    tables = '[build-system]\nrequires = ["hatch-vcs"]\n[tool.hatch]\nversion.source = "vcs"\n'
    tables += 'build.hooks.vcs.version-file = "src/waves/_v.py"'
    tools = adopt({"pyproject.toml": DYNAMIC + tables}).pyproject["tool"]
    assert tools["setuptools_scm"] == {"version_file": "src/waves/_v.py"}


@pytest.mark.parametrize(
    "tables", ["", "[tool.hatch.version]\npath = 'v'\npattern = '(a|b)(?P<version>.+)'"]
)
def test_a_version_that_would_come_out_differently_is_left_to_do(adopt, tables):
    adopted = adopt({"pyproject.toml": DYNAMIC + tables})
    assert "version" not in adopted.tables["workspace"]
    assert "version.file" in adopted.left_to_do


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"setup.py": "setup(name='waves', use_scm_version=True)"}, "setuptools_scm"),
        (
            {"setup.cfg": "[metadata]\nname = waves\nversion = attr: waves.__version__"},
            "src/waves/__init__.py",
        ),
    ],
)
def test_a_version_that_setuptools_computes_is_not_made_up(adopt, files, expected):
    sources = {"pyproject.toml": None, "src/waves/__init__.py": '__version__ = "2.3"'}
    adopted = adopt(sources | files)
    assert adopted.pyproject["project"]["dynamic"] == ["version"]
    assert expected in str(adopted.pyproject["tool"])


def test_requirements_lose_their_comments_and_computed_ones_are_named(adopt):
    setup = 'setup(name="waves", install_requires=["numpy  # For arrays.", f"jax>={JAX}"])'
    adopted = adopt({"pyproject.toml": None, "setup.py": setup})
    assert adopted.pyproject["project"]["dependencies"] == ["numpy"]
    assert "computes some of its install_requires" in adopted.left_to_do


def test_scikit_builds_patterns_carry_over(adopt):
    tables = '[tool.scikit-build]\nwheel.exclude = ["*.log"]\nsdist.include = ["a"]'
    table = adopt({"pyproject.toml": PYPROJECT + tables}).tables["workspace"]
    assert (table["exclude"], table["sdist"]) == (["*.log"], {"include": ["a"]})
