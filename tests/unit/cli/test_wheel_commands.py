"""`verify`, `inspect`, `pack` and `retag`, through the command line."""

import json
import os
import random
import re
import zipfile
from pathlib import Path

import jsonschema
import pytest
from wheel.wheelfile import WheelFile

from jaxlib_builder.verify import CHECK_IDS, retag
from jaxlib_builder.verify.venv import VenvError
from jaxlib_builder.wheels import zip_writer
from support import CHECKOUT, members_of, snapshot
from support.binaries import PTX, SASS, bundle, elf, fatbin
from support.wheels import TAG, checks, make_wheel

SCHEMA = json.loads((CHECKOUT / "docs" / "verify.schema.json").read_text())
MODULE = elf(
    "libcublas.so.12",
    versions={"libc.so.6": ["GLIBC_2.24"]},
    sections={".nv_fatbin": fatbin((SASS, 80), (SASS, 120), (PTX, 120))},
)


@pytest.fixture
def wheel(tmp_path):
    record = {"schema": 1, "options": {"copts": ["-mavx"]}, "components": {"cuda": "12.9"}}
    described = {"jaxlib-builder.json": json.dumps(record)}
    return make_wheel(tmp_path, files={"pkg/x.so": MODULE, "pkg/é, a.py": b""}, dist_info=described)


@pytest.fixture
def tree(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "tree")
    (tmp_path / "tree/pkg/x.so").chmod(0o700)
    (tmp_path / "tree/pkg/chunks").write_bytes(random.Random(0).randbytes(9000) * 500)
    return tmp_path / "tree"


@pytest.fixture
def written(run):
    def path_from(*arguments):
        done = run(*map(str, arguments))
        assert done.status == 0, done.err
        return Path(done.out.removesuffix("\n"))

    return path_from


def checked_members(path):
    with WheelFile(path) as archive:  # Checks each hash as it reads.
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_json_follows_its_schema(run, wheel, tmp_path):
    (tmp_path / "junk.whl").write_text("junk")
    passed = run("verify", "--json", str(wheel), "--runs_on=8.9")
    failed = run("verify", "--json", str(tmp_path))
    refused = run("verify", "--json", str(tmp_path / "gone.whl"))
    assert [done.status for done in (passed, failed, refused)] == [0, 1, 2]
    for done in (passed, failed, refused):
        jsonschema.validate(done.json, SCHEMA)
    (reported,) = passed.json["wheels"]
    binary = reported["elf"]["pkg/x.so"]
    assert binary["needed"] == ["libcublas.so.12", "libc.so.6"]
    assert (binary["sass"], binary["ptx"], binary["gfx"]) == (["sm_80", "sm_120"], ["sm_120"], [])
    assert reported["runs_on"] == {"sm_89": True}
    assert {finding["wheel"] for finding in failed.json["findings"]} == {str(tmp_path / "junk.whl")}


def test_the_manual_lists_every_check():
    table = (CHECKOUT / "docs/reference/verify.md").read_text().partition("## Checks")[2]
    assert tuple(re.findall(r"^\| `([a-z-]+)` \|", table.partition("\n## ")[0], re.M)) == CHECK_IDS


@pytest.mark.parametrize(
    ("flag", "status"),
    [
        ("--cuda_compute_capabilities=sm_80,compute_120", 0),
        ("--cuda_compute_capabilities=8.0", 0),
        ("--cuda_compute_capabilities=compute_80", 1),
        ("--cuda_compute_capabilities=ampere", 2),
        ("--rocm_amdgpu_targets=gfx942", 1),
        ("--runs_on=sm_89,sm_130", 0),
        ("--runs_on=sm_90", 1),
        ("--runs_on=h100", 2),
        ("--ignore=recrod", 2),
    ],
)
def test_exit_status(run, wheel, flag, status):
    assert run("verify", str(wheel), flag).status == status


def test_strict_and_ignore(run, tmp_path):
    leaky = str(make_wheel(tmp_path, files={"x.so": elf(exports=["LLVMContextCreate"])}))
    flags = [[], ["--strict"], ["--strict", "--ignore=record,leaked-symbols"]]
    reports = [run("verify", "--json", leaky, *each).json for each in flags]
    assert [(r["ok"], len(r["findings"])) for r in reports] == [(True, 1), (False, 1), (True, 0)]


@pytest.mark.parametrize("command", ["verify", "inspect"])
def test_a_member_cannot_speak_to_the_terminal(run, tmp_path, command):
    shown = run(command, str(make_wheel(tmp_path, files={"\x1b[2J[red]x": b""}))).out
    assert "\\x1b[2J[red]x" in shown
    assert "\x1b" not in shown


def test_inspect(run, wheel):
    rows = [line.split() for line in run("inspect", str(wheel)).out.splitlines()]
    assert ["True", "tag", "manylinux_2_24_x86_64"] in rows
    assert ["libcublas.so.12", "vendor", "1"] in rows
    assert ["sm_120", "PTX", "1", "x.so"] in rows
    assert ["copts", '["-mavx"]'] in rows
    report = run("inspect", "--json", "--largest=1", str(wheel)).json
    assert [(each["member"], each["size"]) for each in report["largest"]] == [
        ("pkg/x.so", len(MODULE))
    ]
    wheel.write_text("junk")
    assert run("inspect", str(wheel)).status == 1


@pytest.mark.parametrize("compression", ["fast", "default", "best"])
def test_pack_gives_the_same_bytes_on_any_number_of_threads(written, tree, compression):
    before = snapshot(tree)
    first, second = (
        written("pack", tree, f"--compression={compression}", f"--jobs={jobs}", f"-d{jobs}")
        for jobs in (1, 5)
    )
    assert (first.name, first.read_bytes()) == (f"pkg-1.0-{TAG}.whl", second.read_bytes())
    assert checked_members(first)["pkg/chunks"] == before["pkg/chunks"]
    assert (checks(first), snapshot(tree)) == ([], before)


@pytest.mark.parametrize(
    ("epoch", "date"),
    [
        ("", (1980, 1, 1, 0, 0, 0)),
        ("5", (1980, 1, 1, 0, 0, 0)),
        ("1700000000", (2023, 11, 14, 22, 13, 20)),
    ],
)
def test_pack_takes_dates_from_the_epoch_and_modes_from_one_bit(
    written, tree, monkeypatch, epoch, date
):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
    with zipfile.ZipFile(written("pack", tree)) as archive:
        assert {info.date_time for info in archive.infolist()} == {date}
        modes = [archive.getinfo(f"pkg/{name}").external_attr >> 16 for name in ("x.so", "chunks")]
    assert modes == [0o100755, 0o100644]


def test_pack_into_its_own_tree_twice(written, tree):
    first = written("pack", tree, "-d", tree).read_bytes()
    (tree / ".0123456789abcdef.partial").write_text("A killed run's draft.")
    assert written("pack", tree, "-d", tree).read_bytes() == first


@pytest.mark.parametrize(
    "spoil",
    [
        lambda tree: (tree / "pkg-1.0.dist-info/WHEEL").unlink(),
        lambda tree: (tree / "pkg-1.0.dist-info/WHEEL").write_text("Tag: py3-none-../../x"),
        lambda tree: (tree / "pkg-2.0.dist-info").mkdir(),
        lambda tree: (tree / "loop").symlink_to(tree),
        lambda tree: os.mkfifo(tree / "pipe"),
        lambda tree: (tree / os.fsdecode(b"\xff")).touch(),
    ],
)
def test_pack_refuses_a_bad_tree(run, tree, spoil):
    spoil(tree)
    assert run("pack", str(tree), "-dout").status == 2
    assert not Path("out").exists()


def test_zip64_fields(written, tree, monkeypatch):
    monkeypatch.setattr(zip_writer, "_ZIP64_FROM", 100)
    packed = written("pack", tree)
    assert b"PK\6\6" in packed.read_bytes()
    assert checked_members(packed)["pkg/x.so"] == MODULE
    assert checks(written("retag", packed)) == []


@pytest.mark.parametrize(
    ("flags", "platform"),
    [
        ([], "manylinux_2_24_x86_64"),
        (
            ["--platform-tag=manylinux_2_28_x86_64.linux_x86_64"],
            "linux_x86_64.manylinux_2_28_x86_64",
        ),
    ],
)
def test_retag_changes_only_the_tag(written, wheel, flags, platform):
    retagged = written("retag", wheel, *flags)
    assert retagged == wheel.with_name(f"pkg-1.0-cp312-cp312-{platform}.whl")
    old, new = members_of(wheel), checked_members(retagged)
    assert [Path(name).name for name in old if old[name] != new[name]] == ["WHEEL", "RECORD"]
    assert checks(retagged) == []


@pytest.mark.parametrize(
    "platform",
    [
        "manylinux2014_x86_64",
        "manylinux_2_28_aarch64",
        "musllinux_1_2_x86_64",
        "any",
        "win_amd64",
        "../x",
    ],
)
def test_retag_refuses_an_untrue_tag_and_leaves_nothing(run, wheel, platform):
    before = snapshot(wheel.parent)
    done = run("retag", str(wheel), f"--platform_tag={platform}", "--remove")
    assert (done.status, snapshot(wheel.parent)) == (2, before)
    assert "manylinux_2_24_x86_64" in done.err or "not a platform tag" in done.err


def test_retag_counts_a_library_from_outside_the_policy(run, tmp_path):
    local = make_wheel(tmp_path, files={"x.so": elf("libssl.so.3")}, tag="py3-none-linux_x86_64")
    done = run("retag", str(local), "--platform_tag=manylinux_2_39_x86_64")
    assert (done.status, "libssl.so.3" in done.err) == (2, True)


@pytest.mark.parametrize(("version", "status"), [("GLIBC_2.28", 0), ("GLIBC_2.34", 2)])
@pytest.mark.parametrize("in_passing", [b"", b"\0GLIBC_2.99\0libssl.so.3\0"])
def test_retag_does_not_take_the_old_tag_on_trust(
    run, tmp_path, monkeypatch, version, status, in_passing
):
    monkeypatch.setattr(retag, "_WORTH_SKIMMING", 0)
    module = elf(versions={"libc.so.6": [version]}, sections={".rodata": in_passing})
    wheel = make_wheel(tmp_path, files={"x.so": module})
    assert run("retag", str(wheel), "--platform_tag=manylinux_2_28_x86_64").status == status


def test_retag_removes_the_old_wheel_but_never_the_new(written, wheel):
    retagged = written("retag", wheel, "--remove")
    assert not wheel.exists()
    assert checks(written("retag", retagged, "--remove")) == []


def test_retag_takes_several_wheels_and_removes_none_if_one_is_refused(run, wheel, tmp_path):
    other = make_wheel(tmp_path, "other-1.0", {"x.so": elf(versions={"libc.so.6": ["GLIBC_2.34"]})})
    both = ("retag", str(wheel), str(other), "--remove")
    assert run(*both, "--platform_tag=manylinux_2_28_x86_64").status == 2
    assert [wheel.exists(), other.exists()] == [True, True]
    assert len(run(*both, "--platform_tag=manylinux_2_34_x86_64").out.split()) == 2
    assert [wheel.exists(), other.exists()] == [False, False]


def test_retag_does_not_make_two_wheels_one(run, tmp_path):
    for name in ("avx", "native"):
        (tmp_path / name).mkdir()
    both = [make_wheel(tmp_path / n, files={"x.so": elf(), n: b""}) for n in ("avx", "native")]
    done = run("retag", *map(str, both), "--platform_tag=linux_x86_64", "-dout", "--remove")
    assert (done.status, "would both become" in done.err) == (2, True)
    assert all(map(Path.exists, both))


def test_retag_may_be_given_its_own_last_output(run, written, wheel):
    retagged = written("retag", wheel)
    assert run("retag", str(wheel), str(retagged)).status == 0
    assert run("retag", str(retagged), str(wheel)).status == 0


@pytest.mark.parametrize("command", ["pack", "retag"])
def test_other_bytes_are_replaced_only_by_force(run, written, wheel, tree, tmp_path, command):
    arguments = (command, str(tree if command == "pack" else wheel), f"-d{tmp_path / 'out'}")
    path = written(*arguments)
    ours = written(*arguments).read_bytes()
    path.write_bytes(b"Another build.")
    done = run(*arguments, *["--remove"] * (command == "retag"))
    assert (done.status, "--force" in done.err, wheel.exists()) == (2, True, True)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"Another build."]
    assert written(*arguments, "--force").read_bytes() == ours


def test_retag_leaves_a_wheel_that_has_the_tag_as_it_is(written, wheel):
    before = wheel.read_bytes()
    assert written("retag", wheel, "--platform_tag=manylinux_2_27_x86_64").read_bytes() == before


@pytest.mark.parametrize(
    ("flag", "absent", "held"),
    [("cuda_compute_capabilities", "sm_86", "sm_80"), ("rocm_amdgpu_targets", "gfx90a", "gfx942")],
)
def test_verify_adds_up_repeated_lists(run, tmp_path, flag, absent, held):
    code = {".nv_fatbin": fatbin((SASS, 80)), ".hip_fatbin": bundle("gfx942")}
    wheel = str(make_wheel(tmp_path, files={"x.so": elf(sections=code)}))
    assert run("verify", wheel, f"--{flag}={held}").status == 0
    assert run("verify", wheel, f"--{flag}={absent}", f"--{flag}={held}").status == 1


def test_a_failed_install_is_reported_without_the_index_password(tmp_path):
    error = VenvError(tmp_path, ["ERROR: 401 for http://me:secret@127.0.0.1/simple"])
    assert "secret" not in error.cause


@pytest.mark.parametrize(("asked", "status"), [("8.0", 0), ("8.0+PTX", 1), ("COMPUTE_80", 1)])
def test_verify_wants_ptx_in_any_spelling(run, tmp_path, asked, status):
    wheel = make_wheel(tmp_path, files={"x.so": elf(sections={".nv_fatbin": fatbin((SASS, 80))})})
    assert run("verify", str(wheel), f"--cuda_compute_capabilities={asked}").status == status
