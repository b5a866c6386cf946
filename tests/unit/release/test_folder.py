import itertools
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from zipfile import ZipInfo

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.output.swap import settle_stopped_swaps
from jaxlib_builder.release.folder import ReleaseFolder
from jaxlib_builder.release.manifest import (
    Catalogue,
    CellRecord,
    FileRecord,
    Identity,
    Manifest,
    files_of,
)
from jaxlib_builder.release.parts import Part, join, with_earlier_cells
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.wheels.sbom import WHEEL_SBOM, Linked, wheel_sbom
from support import snapshot, write_zip

IDENTITY = Identity("My.Kernels", "1.0+abc", "custom", "abc", None, ["cpu-py3.12", "cuda12-py3.12"])
WHEEL = "my_kernels-1.0+abc-cp312-cp312-linux_x86_64.whl"
LINKED = [
    Linked("nanobind", "2.15.0", "", ""),
    Linked("gcc_runtime", "13.4.0", "", ""),
    Linked("fftw", "3.3", "GPL-2.0-or-later", "conda/fftw"),
    Linked("in_house", "1", "Ours alone", ""),
]


@pytest.fixture
def part(tmp_path):
    """Writes the folder of one cell, as --only does."""

    def write(cell, folder=None, build="", force=False, **identity):
        identity = replace(IDENTITY, **identity)
        paths = {}
        for name in ["my_kernels", *["my_kernels_cuda12"] * ("cuda" in cell)]:
            stem = f"{name}-{identity.version}"
            members = {
                f"{stem}.dist-info/METADATA": f"Requires-Python: >=3.11\n\n{build}",
                f"{stem}.dist-info/{WHEEL_SBOM}": wheel_sbom(name, identity.version, LINKED, []),
            }
            wheel = tmp_path / f"{stem}-cp312-cp312-linux_x86_64.whl"
            paths[wheel.name] = write_zip(wheel, {ZipInfo(n): c for n, c in members.items()})
        files = {n: FileRecord(n, sha256_of(p), 1, ["libc.so.6"]) for n, p in paths.items()}
        record = CellRecord(cell, "", "3.12", list(paths), True, "1", build, None, [], [])
        folder = folder or tmp_path / "parts" / cell
        ReleaseFolder(folder, force).write(Manifest(identity, [record], files), paths)
        return folder

    return write


@pytest.fixture
def merge(run, tmp_path):
    return lambda: run("release", "--json", f"--merge={tmp_path / 'parts'}")


def test_parts_merge_into_one_folder(part, merge, workspace):
    part("cpu-py3.12")
    part("cuda12-py3.12")
    report = merge().json
    folder = workspace / "dist" / "release"
    assert (report["path"], report["missing"], len(report["wheels"])) == (str(folder), [], 2)
    sums = [f"{sha256_of(path)}  {path.name}" for path in sorted(folder.glob("*.whl"))]
    assert (folder / "SHA256SUMS").read_text().splitlines() == sums
    page = (folder / "simple" / "my-kernels-cuda12" / "index.html").read_text()
    assert 'href="../../my_kernels_cuda12-1.0%2Babc-cp312' in page
    assert 'data-requires-python="&gt;=3.11"' in page
    assert json.loads((folder / "manifest.json").read_text())["complete"] is True


def test_bills_of_materials_fit_cyclonedxs_schema(part):
    of_release = (part("cuda12-py3.12") / "sbom.cdx.json").read_text()
    for text in (of_release, wheel_sbom("a", "1.0", LINKED, ["libm.so.6"]).decode()):
        assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
        bill = json.loads(text)
        refs = {each["bom-ref"] for each in (bill["metadata"]["component"], *bill["components"])}
        assert {ref for edge in bill["dependencies"] for ref in edge["dependsOn"]} < refs
        assert {f"{each.name}@{each.version}" for each in LINKED} < refs


def test_the_first_cell_supplies_a_shared_wheel(part):
    cuda, cpu = (Part.read(part(c, build=c)) for c in ("cuda12-py3.12", "cpu-py3.12"))
    joined = join([cuda, cpu])
    assert {path.parent for path in joined.paths.values()} == {cpu.folder, cuda.folder}
    assert joined.mixed == cuda.manifest.cells


def damage_a_wheel(part):
    next(part("cuda12-py3.12").glob("*.whl")).write_bytes(b"cut short")


def rival_cell(part):
    part("cpu-py3.12", part("cuda12-py3.12").with_name("again"), build="other")


def edit_manifest(old, new):
    def edit(part):
        path = part("cuda12-py3.12") / "manifest.json"
        path.write_text(path.read_text().replace(old, new))

    return edit


@pytest.mark.parametrize(
    ("second_part", "expected"),
    [
        (lambda part: None, "no folder has cuda12-py3.12"),
        (lambda part: part("cuda12-py3.12", commit="def"), "the commit abc, and the other def"),
        (damage_a_wheel, "not the file that was built"),
        (rival_cell, "different settings"),
        (edit_manifest('"schema": 1', '"schema": 2'), "version 2"),
        (edit_manifest('"my_kernels-', '"../my_kernels-'), "not one of its wheels"),
    ],
)
def test_parts_that_make_no_release(part, merge, workspace, second_part, expected):
    part("cpu-py3.12")
    second_part(part)
    done = merge()
    assert done.status == 2
    assert expected in done.json["error"]
    assert not (workspace / "dist").exists()


def listed_in(folder):
    """The wheels that the folder holds, once each of its listings has been found to name them."""
    names = sorted(path.name for path in folder.glob("*.whl"))
    assert [line.split()[1] for line in (folder / "SHA256SUMS").read_text().splitlines()] == names
    assert list(files_of(Catalogue.read(folder).releases)) == names
    pages = "".join(page.read_text() for page in folder.glob("simple/*/index.html"))
    assert sorted(re.findall(r">([^<>]+\.whl)<", pages)) == names
    bill = (folder / "sbom.cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(bill) is None
    assert all(sha256_of(folder / name) in bill for name in names)
    return [name.partition("-cp")[0].removeprefix("my_kernels") for name in names]


def test_versions_accumulate_beside_other_files(part, tmp_path):
    folder = part("cuda12-py3.12", tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    part("cpu-py3.12", folder, version="2.0")
    part("cpu-py3.12", folder, version="2.0.dev1", wheel_type="nightly")
    assert listed_in(folder) == ["-1.0+abc", "-2.0", "-2.0.dev1", "_cuda12-1.0+abc"]
    assert (folder / "notes.txt").read_text() == "mine"
    document = json.loads((folder / "manifest.json").read_text())
    assert (document["version"], len(document["files"])) == ("2.0.dev1", 1)

    (folder / WHEEL).unlink()
    part("cpu-py3.12", folder, version="2.0.dev1", wheel_type="nightly", build="2", commit="def")
    assert listed_in(folder) == ["-2.0", "-2.0.dev1", "_cuda12-1.0+abc"]


def test_another_matrix_of_one_version_keeps_the_first(part):
    folder = part("cuda12-py3.12")
    part("cpu-py3.12", folder, matrix=["cpu-py3.12"])
    assert listed_in(folder) == ["-1.0+abc", "_cuda12-1.0+abc"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"build": "other"}),
        ({}, {"commit": "def"}),
        ({"version": "1.dev1", "wheel_type": "release"}, {"wheel_type": "nightly", "build": "2"}),
    ],
)
def test_a_final_version_is_replaced_only_by_force(part, first, second):
    first = {"matrix": ["cuda12-py3.12"], **first}
    folder = part("cuda12-py3.12", **first)
    before = snapshot(folder)
    with pytest.raises(RefusedError, match="already holds"):
        part("cpu-py3.12", folder, **first | second)
    assert snapshot(folder) == before
    part("cpu-py3.12", folder, force=True, **first | second)
    assert len(listed_in(folder)) == 1


def as_first_written(folder):
    """The first manifests had no hashes of the listings, and kept private values."""
    path = folder / "manifest.json"
    document = json.loads(path.read_text())
    for key in ("other_releases", "listings", "digest"):
        del document[key]
    document["cells"][0]["options"] = ["--define=key=s3cret", "--disk_cache=/home/me/cache"]
    document["cells"][0]["toolchains"] = [{"name": "clang", "program": "/home/me/clang"}]
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("prepare", [as_first_written, lambda folder: None])
@pytest.mark.parametrize(
    "name", ["manifest.json", "SHA256SUMS", "sbom.cdx.json", "simple/index.html", WHEEL]
)
def test_a_changed_file_is_overwritten_only_by_force(part, name, prepare):
    prepare(folder := part("cpu-py3.12"))
    old = (folder / name).read_bytes()
    edited = b'{"note": 1,' + old[1:] if name.endswith(".json") else old + b"mine"
    (folder / name).write_bytes(edited)
    with pytest.raises(RefusedError, match=f"{re.escape(name)} has been changed"):
        part("cpu-py3.12", folder)
    assert (folder / name).read_bytes() == edited
    assert listed_in(part("cpu-py3.12", folder, force=True)) == ["-1.0+abc"]


def test_a_changed_wheel_of_another_version_is_left_alone(part):
    folder = part("cpu-py3.12")
    (folder / WHEEL).write_text("mine")
    part("cpu-py3.12", folder, version="2.0", force=True)
    assert (folder / WHEEL).read_text() == "mine"
    assert ReleaseFolder(folder).unlisted_files() == [WHEEL]


def test_an_old_manifest_is_carried_forward_without_its_secrets(part):
    as_first_written(folder := part("cpu-py3.12"))
    assert listed_in(part("cpu-py3.12", folder, version="2.0")) == ["-1.0+abc", "-2.0"]
    (cell,) = Catalogue.read(folder).releases[1].cells
    assert cell.options == ["--define=key", "--disk_cache"]
    assert cell.toolchains == [{"name": "clang", "program": "clang"}]


@pytest.mark.parametrize(
    ("tag", "commit", "status"),
    [
        ("v1.2.0", "abc", 0),
        ("my-kernels-1.2.0", "abc", 0),
        ("v1.3.0", "another repository's", 0),
        ("v1.3.0", "abc", 2),
        ("v11.2.0", "abc", 2),
        ("v1.2.0-rc1", "abc", 2),
        ("latest", "abc", 2),
    ],
)
def test_a_jobs_tag_must_name_the_version(part, merge, monkeypatch, tag, commit, status):
    part("cpu-py3.12", version="1.2.0", wheel_type="release", matrix=["cpu-py3.12"])
    for name, value in {"REF_TYPE": "tag", "REF_NAME": tag, "SHA": commit}.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    done = merge()
    assert (done.status, f"the tag {tag}," in done.out) == (status, bool(status))


def test_the_advice_installs_wheels_by_path(part, run, workspace, tmp_path):
    part("cpu-py3.12", matrix=["cpu-py3.12"])
    said = run("release", f"--merge={tmp_path / 'parts'}", "--output_path=a b").out
    assert shlex.split(said.partition("To try it:")[2])[2:] == [str(workspace / "a b" / WHEEL)]


@pytest.mark.parametrize("name", ["manifest.json", "SHA256SUMS", "simple/other/index.html", WHEEL])
def test_a_users_file_is_never_replaced(part, tmp_path, name):
    path = tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(RefusedError, match="in the way"):
        part("cpu-py3.12", tmp_path / "out")
    assert path.read_text() == "mine"


@pytest.mark.parametrize("failing_step", range(12))
def test_a_failure_at_any_step_leaves_the_last_release(part, monkeypatch, failing_step):
    folder = part("cuda12-py3.12")
    before, steps, rename = snapshot(folder), itertools.count(), Path.replace

    def faulty(source, destination):
        if next(steps) == failing_step:
            raise OSError(5, "Input/output error")
        rename(source, destination)

    monkeypatch.setattr(Path, "replace", faulty)
    with pytest.raises(BuilderError, match="Input/output error"):
        part("cpu-py3.12", folder, build="other", force=True)
    assert snapshot(folder) == before


@pytest.fixture
def killed_releases(part, monkeypatch, tmp_path):
    """A folder before a release, what SIGKILL would leave after each rename, and the end."""
    folder, killed, rename = part("cuda12-py3.12", tmp_path / "out"), [], Path.replace
    before = snapshot(folder)

    def copying(source, destination):
        rename(source, destination)
        killed.append(shutil.copytree(folder, tmp_path / "killed" / str(len(killed))))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying)
        part("cpu-py3.12", folder, build="other", force=True)
    return before, killed, snapshot(folder)


def test_a_killed_release_is_taken_back_or_finished(killed_releases):
    before, killed, after = killed_releases
    for folder in killed:
        settle_stopped_swaps(folder)
    assert list(map(snapshot, killed)) == [before] * 6 + [after] * 7


def test_a_merge_is_not_misled_by_a_killed_one(killed_releases, part, run, tmp_path):
    part("cpu-py3.12", version="3.0")
    part("cuda12-py3.12", version="3.0")
    other, output = (f.rename(tmp_path / "parts" / f.name) for f in killed_releases[1][5:7])
    done = run("release", f"--merge={other.parent}", f"--output_path={output}")
    assert done.status == 0, done.err
    assert not list(output.glob(".*"))


def test_a_missing_wheel_costs_only_its_own_cell(part, merge):
    part("cpu-py3.12")
    part("cuda12-py3.12")
    folder = Path(merge().json["path"])
    next(folder.glob("*cuda12*.whl")).unlink()
    assert Part.intact_cells(folder).manifest.missing == ["cuda12-py3.12"]
    (folder / WHEEL).write_text("damaged")
    assert Part.intact_cells(folder) is None


def test_a_shared_wheel_that_one_cell_brings_back_keeps_the_others(part, merge):
    cpu, cuda = part("cpu-py3.12"), part("cuda12-py3.12")
    folder = Path(merge().json["path"])
    (folder / WHEEL).unlink()
    for again in (cpu, cuda):
        joined = join(with_earlier_cells([Part.read(again)], folder))
        assert (joined.manifest.missing, joined.paths[WHEEL]) == ([], again / WHEEL)


def test_a_copy_of_an_arriving_wheel_is_not_in_the_way(part, tmp_path):
    built = part("cpu-py3.12")
    (output := tmp_path / "out").mkdir()
    shutil.copy(built / WHEEL, output)
    assert snapshot(part("cpu-py3.12", output)) == snapshot(built)
