from email import message_from_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.metadata import Metadata
from packaging.tags import Tag
from packaging.version import Version
from wheel.wheelfile import WheelFile

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.settings.toml import read_toml
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.wheels.record import Entry, format_record, parse_record
from jaxlib_builder.wheels.writer import write_wheel

TAG = Tag("cp312", "cp312", "manylinux_2_17_x86_64")


def read(path):
    return Project.of(path, read_toml(path)["project"])


def write(folder, members):
    folder.mkdir()
    return write_wheel(folder, "my_kernels", Version("1.0-rc1"), TAG, members, {"METADATA": b"m"})


def test_the_reference_reader_accepts_our_wheels(tmp_path):
    members = {"k/a, é.py": b"a", "k/_k.so": b"b"}
    path = write(tmp_path / "out", members)
    assert path.name == f"my_kernels-1.0rc1-{TAG}.whl"
    with WheelFile(path) as wheel:  # Checks each hash as it reads.
        assert {name: wheel.read(name) for name in members} == members
        assert message_from_bytes(wheel.read(f"{wheel.dist_info_path}/WHEEL"))["Tag"] == str(TAG)
        assert wheel.namelist()[-1] == wheel.record_path


def test_the_bytes_depend_on_the_contents_alone(tmp_path):
    (tmp_path / "b").write_bytes(b"b")
    first = write(tmp_path / "1", {"k/a": b"a", "k/b": b"b"})
    second = write(tmp_path / "2", {"k/b": tmp_path / "b", "k/a": b"a"})
    assert first.read_bytes() == second.read_bytes()


names = st.text(st.sampled_from(',"\n é/') | st.characters(categories=["L", "P"]), min_size=1)


@given(st.dictionaries(names, st.builds(Entry.of, st.binary())))
def test_record_round_trips(entries):
    assert parse_record(format_record(entries)) == entries


def test_a_plugin_pins_its_project_and_takes_none_of_its_scripts(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text(
        '[project]\nname = "k"\nversion = "2.1"\ndependencies = ["jaxlib>=0.6.2,<2"]\n'
        'scripts.run-k = "k:main"\n'
    )
    project = read(path)
    assert project.dist_info({})["entry_points.txt"] == b"[console_scripts]\nrun-k = k:main\n"

    files = project.as_plugin("cuda12").dist_info({"x/COPYING": path})
    metadata = Metadata.from_email(files["METADATA"])
    assert (metadata.name, list(map(str, metadata.requires_dist))) == ("k-cuda12", ["k==2.1"])
    assert metadata.license_files == ["x/COPYING"]
    assert files["licenses/x/COPYING"] == path
    assert files["entry_points.txt"] == b"[k.plugins]\ncuda12 = k_cuda12\n"


@pytest.mark.parametrize(
    ("stamp", "version"),
    [
        (Stamp(), "2.1"),
        (Stamp("snapshot"), "2.1.dev0+selfbuilt"),
        (Stamp("release", custom_suffix="-rc1"), "2.1rc1"),
        (Stamp("nightly", "2025-01-31"), "2.1.dev20250131"),
    ],
)
def test_a_stamp_reaches_the_pins_between_a_project_and_its_plugins(tmp_path, stamp, version):
    def requirements(project):
        metadata = Metadata.from_email(project.dist_info({})["METADATA"])
        assert metadata.version == Version(version)
        return list(map(str, metadata.requires_dist))

    path = tmp_path / "pyproject.toml"
    path.write_text('[project]\nname = "k"\nversion = "2.1"\noptional-dependencies.mkl = ["mkl"]\n')
    project = read(path).stamped(stamp)
    assert requirements(project.with_plugin_extras(["cuda13", "rocm7"])) == [
        f'k-cuda13[with-cuda]=={version}; extra == "cuda13"',
        f'k-rocm7=={version}; extra == "rocm7"',
        'mkl; extra == "mkl"',
    ]
    plugin = project.as_plugin("cuda13", ["nvidia-cublas"])
    assert requirements(plugin) == [f"k=={version}", 'nvidia-cublas; extra == "with-cuda"']


def project_with(folder, lines):
    (folder / "pyproject.toml").write_text(f'[project]\nname = "k"\nversion = "1"\n{lines}')
    return read(folder / "pyproject.toml")


def test_no_script_is_lost_to_an_entry_point_table(tmp_path):
    project = project_with(tmp_path, 'scripts.a = "k:a"\nentry-points.console_scripts.b = "k:b"')
    assert project.dist_info({})["entry_points.txt"] == b"[console_scripts]\na = k:a\nb = k:b\n"


@pytest.mark.filterwarnings("error")
def test_licences_follow_pep_639(tmp_path):
    (tmp_path / "TERMS").write_text("Terms.")
    files = project_with(tmp_path, 'license.file = "TERMS"').dist_info({})
    assert files["licenses/TERMS"] == tmp_path / "TERMS"
    files = project_with(tmp_path, 'license = "mit"').dist_info({})
    assert b"\nLicense-Expression: MIT\n" in files["METADATA"]


def test_extras_are_one_whatever_their_spelling(tmp_path):
    project = project_with(tmp_path, 'optional-dependencies.CUDA12 = ["mine"]')
    metadata = Metadata.from_email(project.with_plugin_extras(["cuda12"]).dist_info({})["METADATA"])
    assert metadata.provides_extra == ["cuda12"]
    assert [each.name for each in metadata.requires_dist] == ["k-cuda12", "mine"]
    with pytest.raises(RefusedError, match="extras that differ only"):
        project_with(tmp_path, "optional-dependencies = { a_b = [], a-b = [] }")
