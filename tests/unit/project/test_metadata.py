"""A project's `[project]` table as its wheels get it."""

import tarfile
import tomllib

import pytest
from packaging.metadata import Metadata
from packaging.version import Version

from jaxlib_builder.backend.sdist import write_sdist
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.workspaces import find_workspace
from support.projects import USUAL, VERSION, project_in, write_files

DYNAMIC = 'dynamic = ["version"]\ndependencies = ["jax>=0.6.2"]'


def metadata_of(project):
    return Metadata.from_email(project.dist_info({})["METADATA"])


@pytest.mark.parametrize(
    ("lines", "table", "oldest", "added"),
    [
        ('dependencies = ["jax>=0.8.0"]', "", "0.8.0", []),
        ('dependencies = ["JAX[cuda12] ~= 0.9.1", "jaxlib"]', "", "0.9.1", []),
        ('dependencies = ["jax>=0.6.2", "jaxlib==0.10.*"]', "", "0.10", []),
        ('optional-dependencies = { a = ["jax>=0.9"], b = ["jax>=0.8"] }', "", "0.8", []),
        ('dependencies = ["jax"]', 'oldest_jaxlib = "0.8.2"', "0.8.2", ["jaxlib>=0.8.2"]),
        ('dependencies = ["jax>=0.7"]', 'Oldest-Jaxlib = ">=0.8"', "0.8", ["jaxlib>=0.8"]),
        ('dependencies = ["jax>=0.9"]', 'oldest_jaxlib = "0.8"', "0.8", []),
        ('dependencies = ["jax>=0.10", "jaxlib>=0.4.30"]', "", "0.10", ["jaxlib>=0.4.30"]),
        ("""dependencies = ["jax>=0.8; os_name == 'nt'", "jax"]""", "", "0.8", ["jaxlib>=0.8"]),
        ("", 'oldest_jaxlib = "0.8"', "0.8", ["jaxlib>=0.8"]),
        (
            'optional-dependencies = { a = ["jax>=0.8"], docs = ["jax"], b = ["x"] }',
            "",
            "0.8",
            ['jaxlib>=0.8; extra == "docs"'],
        ),
    ],
)
def test_no_way_of_installing_admits_an_older_jaxlib(tmp_path, lines, table, oldest, added):
    project = project_in(tmp_path, project=f"{VERSION}\n{lines}", workspace=table)
    assert project.oldest_jaxlib == Version(oldest)
    required = map(str, metadata_of(project.metadata).requires_dist)
    assert [each for each in required if each.startswith("jaxlib>=")] == added


@pytest.mark.parametrize(
    ("text", "regex", "version"),
    [
        ('"""Doc."""\r\n__version__: str = "1.2.0"\r\n', "", "1.2.0"),
        ("\ufeffVERSION = 'v2.0-rc1'", "", "2.0rc1"),
        ("#define MAJOR 3\n#define MINOR 14\n", r"MAJOR (\d+)\s+#define MINOR (\d+)", "3.14"),
        ("release 4.1\n", r"release (?P<value>\S+)", "4.1"),
        ("5.0\n", r"\S+", "5.0"),
    ],
)
def test_a_version_is_found_in_a_file(tmp_path, text, regex, version):
    write_files(tmp_path, {"about": text})
    table = 'version.file = "about"\n' + (f"version.regex = '{regex}'" if regex else "")
    assert project_in(tmp_path, project=DYNAMIC, workspace=table).metadata.version == Version(
        version
    )


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ("", "nothing fills that in"),
        ('version.file = "gone"', "No such file"),
        ('version.file = "about"', "'one', which is not a valid"),
        ('version = { file = "about", regex = "(" }', "no regular expression"),
        ('version = { file = "about", regex = "two" }', "Nothing in"),
        ('version = "about"', "version = 'about'"),
    ],
)
def test_a_version_that_cannot_be_found_is_explained(tmp_path, table, fault):
    write_files(tmp_path, {"about": '__version__ = "one"'})
    with pytest.raises(RefusedError, match=fault):
        project_in(tmp_path, project=DYNAMIC, workspace=table)


@pytest.mark.parametrize("key", ["write_to", "version_file"])
def test_the_version_file_is_made_for_the_wheel_and_the_sdist(tmp_path, monkeypatch, key):
    monkeypatch.setenv("SETUPTOOLS_SCM_PRETEND_VERSION_FOR_SPLINES", "1.3.dev4+gabc")
    root = write_files(tmp_path / "p", {"splines/a.py": "", "splines/v.py": "stale"})
    table = f'[tool.setuptools_scm]\n{key} = "splines/v.py"\n{key}_template = "V = {{version!r}}"'
    project = project_in(root, project=DYNAMIC, workspace=table)
    version = project.metadata.stamped(Stamp("nightly", "2030-01-02")).version
    assert project.generated_files["splines/v.py"].content(version) == b"V = '1.3.dev20300102'"

    with tarfile.open(write_sdist(find_workspace(root), version, tmp_path)) as sdist:
        sdist.extractall(tmp_path, filter="data")
    unpacked = tmp_path / f"splines-{version}"
    assert (unpacked / "splines" / "v.py").read_text() == "V = '1.3.dev20300102'"
    assert find_workspace(unpacked).project.metadata.version == version
    assert (root / "splines" / "v.py").read_text() == "stale"


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        (Stamp("release", custom_suffix="+cuda12"), "1.3.dev4+gabc.cuda12"),
        (Stamp("custom", git_hash="def"), "1.3.dev4+gabc.def"),
        (Stamp("snapshot"), "1.3.dev0+selfbuilt"),
        (Stamp("release", custom_suffix="rc1"), None),
    ],
)
def test_a_stamp_follows_a_version_between_tags(tmp_path, stamp, expected):
    project = project_in(tmp_path, project=USUAL.replace("1.0", "1.3.dev4+gabc")).metadata
    if expected:
        assert str(project.stamped(stamp).version) == expected
    else:
        with pytest.raises(RefusedError, match=r"1\.3\.dev4rc1"):
            project.stamped(stamp)


def test_a_readme_in_another_encoding_is_named(tmp_path):
    (tmp_path / "README.md").write_bytes("é".encode("latin-1"))
    with pytest.raises(RefusedError, match="is not UTF-8"):
        project_in(tmp_path, project=f'{USUAL}\nreadme = "README.md"')


def test_import_names_are_the_projects_and_not_its_plugins(tmp_path):
    project = project_in(tmp_path, project=f'{USUAL}\nimport-names = ["splines"]').metadata
    assert (metadata_of(project).metadata_version, metadata_of(project).import_names) == (
        "2.5",
        ["splines"],
    )
    plugin = project.as_plugin("cuda12", has_runtime=False)
    assert not metadata_of(plugin).import_names
    assert "entry_points.txt" not in plugin.dist_info({})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('license.text = "MIT License"', ["COPYING3", "LICENSE", "LICENSE_1_0.txt"]),
        ('license = "MIT"\nlicense-files = ["LICENSE"]', ["LICENSE"]),
    ],
)
def test_the_usual_licence_files_ship_unless_others_are_named(tmp_path, lines, expected):
    write_files(tmp_path, ["LICENSE", "LICENSE~", "LICENSE_1_0.txt", "COPYING3", "NOTICE.private"])
    write_files(tmp_path, {".gitignore": "*.private\nno pattern\\"})
    project = project_in(tmp_path, project=f"{USUAL}\n{lines}").metadata
    assert metadata_of(project.stamped(Stamp())).license_files == expected


def test_extras_for_plugins_are_declared_where_uv_looks(run, tmp_path):
    root = write_files(tmp_path / "p", {"splines.py": "", "BUILD.bazel": 'f(plugins = ["cuda12"])'})
    project_in(root)
    assert '"optional-dependencies" to dynamic' in run("--dry_run", f"--workspace={root}").err
    with tarfile.open(write_sdist(find_workspace(root), Version("1.0"), tmp_path)) as sdist:
        table = tomllib.load(sdist.extractfile("splines-1.0/pyproject.toml"))["project"]
    assert table["dynamic"] == ["optional-dependencies"]
    project_in(root, project=f'{USUAL}\ndynamic = ["optional-dependencies"]')
    assert "uv" not in run("--dry_run", f"--workspace={root}").err.split()


@pytest.mark.filterwarnings("error")
def test_a_licence_table_prints_no_python_warning(tmp_path):
    project = project_in(tmp_path, project=f'{USUAL}\nlicense = {{text = "MIT"}}').metadata
    assert project.with_version(project.version).core_metadata([])["License"] == "MIT"
