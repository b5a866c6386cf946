"""Damaged and hostile archives, RECORD and metadata."""

import base64
import hashlib
import os
import random
import stat
import struct
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxlib_builder.wheels import archive
from jaxlib_builder.wheels.archive import Archive, DamagedArchiveError
from support.binaries import SASS, elf, fatbin
from support.wheels import (
    TAG,
    checks,
    findings,
    make_wheel,
    wheel_members,
    with_true_record,
    write_members,
)

FILES = {"pkg/__init__.py": b"def main(): pass\n" * 9}
RECORD, WHEEL, METADATA = (f"pkg-1.0.dist-info/{n}" for n in ("RECORD", "WHEEL", "METADATA"))
MEMBERS = wheel_members("pkg-1.0", FILES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / f"pkg-1.0-{TAG}.whl"


def patch_directory(path, offset, value):
    """Changes a 32-bit field of the first member's entry in the zip directory."""
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + offset, value)
    path.write_bytes(content)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_good_wheel_has_no_findings(path, method):
    signed = MEMBERS | {"pkg/": b"", f"{RECORD}.jws": b"{}"}
    assert checks(write_members(path, signed.items(), method)) == []


def test_what_is_not_a_wheel(path, tmp_path):
    whole = write_members(path, MEMBERS.items()).read_bytes()
    for content, message in [
        (b"", "not a zip"),
        (b"<html>", "not a zip"),
        (whole[:-30], "truncated"),
    ]:
        path.write_bytes(content)
        (finding,) = findings(path)
        assert (finding.check, message in finding.message) == ("archive", True)
    assert checks(write_members(path, FILES.items())) == ["metadata"]
    assert checks(write_members(tmp_path / "notes.zip", MEMBERS.items())) == ["metadata"]
    path.unlink()
    assert checks(path) == ["archive"]
    os.mkfifo(path)
    assert checks(path) == ["archive"]


def test_a_flipped_bit_names_its_member(path):
    content = write_members(path, MEMBERS.items(), zipfile.ZIP_STORED).read_bytes()
    path.write_bytes(content.replace(b"main", b"mbin", 1))
    assert list(map(str, findings(path))) == ["[archive] pkg/__init__.py: fails its CRC check"]


@pytest.mark.parametrize("field", [16, 20, 24, 42], ids=["crc", "packed size", "size", "offset"])
def test_a_directory_that_lies(path, field):
    patch_directory(write_members(path, MEMBERS.items()), field, 5)
    assert "archive" in checks(path)


def test_limits(path, monkeypatch):
    write_members(path, MEMBERS.items())
    with monkeypatch.context() as patch:
        patch.setattr(archive, "MAX_MEMBERS", 3)
        assert checks(path) == ["limits"]
    with zipfile.ZipFile(path, "a") as bomb:
        bomb.writestr("huge", b"")
        bomb.getinfo("huge").file_size = 1 << 40
    assert list(map(str, findings(path))) == [
        "[limits] unpacks to 1,024.0 GiB, and the limit is 32 GiB"
    ]


@pytest.mark.parametrize("name", ["pkg/__init__.py", "pkg-1.0.data/purelib/pkg/__init__.py", "pkg"])
def test_two_members_for_one_place(path, name):
    members = with_true_record(MEMBERS | {name: FILES["pkg/__init__.py"]})
    repeated = FILES.items() if name in FILES else ()
    assert checks(write_members(path, [*repeated, *members.items()])) == ["duplicate-member"]


@pytest.mark.parametrize(
    "name",
    [
        *("../x", "a/../../x", "/etc/x", "C:/x", "a\\b"),
        *("pkg-1.0.data/x/y", "pkg-1.0.data/data", "pkg-1.0.data/scripts/a/b"),
        "pkg-0.9.data/purelib/a.py",
    ],
)
def test_unsafe_paths(tmp_path, name):
    (finding,) = findings(make_wheel(tmp_path, files={name: b""}))
    assert (finding.check, finding.member) == ("unsafe-path", name)


def test_a_symbolic_link(path):
    link = zipfile.ZipInfo("pkg/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    members = with_true_record(MEMBERS | {link.filename: b"../.."})
    pairs = [(link if name == link.filename else name, data) for name, data in members.items()]
    assert checks(write_members(path, pairs)) == ["unsafe-path"]


def with_row(hash_name, size=153):
    digest = base64.urlsafe_b64encode(hashlib.new(hash_name, FILES["pkg/__init__.py"]).digest())
    row = f"pkg/__init__.py,{hash_name}={digest.decode().rstrip('=')},{size}\n"
    return {RECORD: row.encode() + MEMBERS[RECORD].partition(b"\n")[2]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pkg/__init__.py": b"#" * 153}, "differs from its hash"),
        (with_row("sha256", size=152), "differs from its size"),
        (with_row("md5"), "has no hash in RECORD that is as strong as sha256"),
        ({"extra.py": b""}, "is in the wheel but not in RECORD"),
        ({"pkg/__init__.py": None}, "is in RECORD but not in the wheel"),
        ({RECORD: None}, "is missing"),
        ({RECORD: b"a,b\n"}, "is malformed"),
    ],
)
def test_record(path, change, message):
    members = [(name, data) for name, data in (MEMBERS | change).items() if data is not None]
    (finding,) = findings(write_members(path, members))
    assert (finding.check, finding.message[: len(message)]) == ("record", message)


def test_record_may_use_a_stronger_hash(path):
    assert checks(write_members(path, (MEMBERS | with_row("sha512")).items())) == []


@pytest.mark.parametrize(
    ("member", "old", "new"),
    [
        (METADATA, b"Version: 1.0", b"Version: 1.1"),
        pytest.param(METADATA, b"1.0", b"1" * 5000, id="endless version"),
        (METADATA, b"Name: pkg", b"Name: other"),
        (METADATA, b"Name: pkg\n", b""),
        (METADATA, b"pkg", b"\xff"),
        (WHEEL, b"2_27", b"2_28"),
        (WHEEL, b"Tag: cp312-", b"Tag: "),
        (WHEEL, b"1.0", b"2.0"),
        (WHEEL, b"Tag", b"Build: 1\nTag"),
    ],
)
def test_metadata_against_the_file_name(path, member, old, new):
    members = with_true_record(MEMBERS | {member: MEMBERS[member].replace(old, new)})
    (finding,) = findings(write_members(path, members.items()))
    assert (finding.check, finding.member) == ("metadata", member)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Requires-Dist: jax (>=0.4) ;\n extra == 'x'\nRequires-Python: >=3.12.2", []),
        ("Summary: s\n\nRequires-Dist: only in the description", []),
        ("Requires-Dist: jax=>0.4", ["requirements"]),
        ("Requires-Python: three", ["requirements"]),
        ("Requires-Python: >=3.13", ["requirements"]),
    ],
)
def test_requirements(tmp_path, line, expected):
    assert checks(make_wheel(tmp_path, metadata=line)) == expected


@pytest.mark.parametrize(
    ("target", "exists"),
    [
        *((target, True) for target in ("pkg", "pkg:main [x]", "pkg.lazy:any", "dep.cli:main")),
        *(
            (target, False)
            for target in ("pkg.gone", "pkg:gone", "pkg.data", "other", "not a name")
        ),
    ],
)
def test_entry_points(tmp_path, target, exists):
    files = FILES | {"pkg/lazy.py": b"from os import *", "pkg/data/file.txt": b""}
    declared = {"entry_points.txt": f"[jax_plugins]\nx = {target}\n"}
    wheel = make_wheel(tmp_path, files=files, dist_info=declared, metadata="Requires-Dist: dep")
    assert checks(wheel) == ([] if exists else ["entry-point"])


def test_a_script_must_name_a_function(tmp_path):
    declared = {"entry_points.txt": "[console_scripts]\nx = pkg\n"}
    assert checks(make_wheel(tmp_path, files=FILES, dist_info=declared)) == ["entry-point"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("License-File: a/TERMS\nLicense-Expression: MIT OR Apache-2.0", []),
        ("License-File: TERMS", ["metadata?"]),
        ("License-Expression: Apache 2.0", ["metadata?"]),
    ],
)
def test_licences(tmp_path, line, expected):
    metadata = f"Metadata-Version: 2.4\nName: pkg\nVersion: 1.0\n{line}\n"
    described = {"METADATA": metadata, "licenses/a/TERMS": ""}
    assert checks(make_wheel(tmp_path, dist_info=described)) == expected


def test_an_entry_point_may_name_a_folder_of_data(tmp_path):
    declared = {"entry_points.txt": "[pkg_config]\nx = pkg.data\n"}
    assert checks(make_wheel(tmp_path, files={"pkg/data/x.pc": b""}, dist_info=declared)) == []


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_reading_at_random_agrees_with_the_content(path, method):
    seeded = random.Random(0)
    content = seeded.randbytes(2 << 20) + bytes(5 << 20) + seeded.randbytes(1 << 20)
    with Archive(write_members(path, [("a", content)], method)) as opened:
        member = opened.open(opened.infos[0])
        for _ in range(40):
            start, size = seeded.randrange(len(content)), seeded.choice([8, 3000, 1 << 20])
            member.seek(start)
            assert member.read(size) == content[start : start + size]
        assert b"".join(member.blocks()) == content


def test_a_member_that_another_thread_inflates_is_checked_like_any_other(path, monkeypatch):
    monkeypatch.setattr("jaxlib_builder.wheels.archive._WORTH_TWO_THREADS", 0)
    monkeypatch.setattr("jaxlib_builder.wheels.archive._MAX_CHECKPOINTS", 4)
    content = random.Random(0).randbytes(2 << 20) + bytes(5 << 20)
    with Archive(write_members(path, [("a", content)], zipfile.ZIP_DEFLATED)) as opened:
        (info,) = opened.infos
        member = opened.open(info)
        assert b"".join(member.blocks()) == content
        member.seek(1 << 20)
        assert member.read(2 << 20) == content[1 << 20 : 3 << 20]
        info.file_size -= 1
        with pytest.raises(DamagedArchiveError, match="is longer"):
            list(member.blocks())


RICH = wheel_members(
    "pkg-1.0",
    FILES | {"pkg/x.so": elf("libc.so.6", sections={".nv_fatbin": fatbin((SASS, 80))})},
    metadata="Requires-Dist: jaxlib>=0.6.2; python_version > '3'\nRequires-Python: >=3.11\n",
    dist_info={
        "entry_points.txt": "[console_scripts]\nx = pkg:main\n",
        "jaxlib-builder.json": '{"options": {}, "components": {"xla_ffi": "0.6.2"}}',
    },
)
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def mutated(content, seeded):
    changed = bytearray(content)
    for _ in range(seeded.randint(1, 4)):
        changed[seeded.randrange(len(changed))] = seeded.choice([0, 255, seeded.randrange(128)])
    return bytes(changed)


@reusing_files
@given(st.randoms(use_true_random=True))
def test_a_mutated_archive_fails_or_holds_the_same_files(path, seeded):
    valid = write_members(path, RICH.items()).read_bytes()
    for _ in range(2):
        path.write_bytes(mutated(valid, seeded))
        if not findings(path):
            with zipfile.ZipFile(path) as survivor:
                assert {name: survivor.read(name) for name in survivor.namelist()} == RICH


@reusing_files
@given(st.randoms(use_true_random=True))
def test_a_mutated_member_is_a_finding(path, seeded):
    for name in seeded.sample([name for name in RICH if name != RECORD], 2):
        members = RICH | {name: mutated(RICH[name], seeded)}
        assert ("record" in checks(write_members(path, members.items()))) == (members != RICH)
