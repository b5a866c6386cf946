import zipfile

import pytest

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.wheels.splice import PackedWheel, splice
from support import members_of, write_zip
from support.wheels import TAG, checks, make_wheel, wheel_members

TEXT = b"".join(b"line %d\n" % number for number in range(5000))


def packed_bytes(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        info = archive.getinfo(name)
    start = info.header_offset + 30 + len(name.encode()) + len(info.extra)
    return wheel.read_bytes()[start : start + info.compress_size]


def described(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        info = archive.getinfo(name)
    return info.compress_type, info.date_time, info.external_attr >> 16


def spliced(base, folder, **changes):
    folder.mkdir()
    with PackedWheel(base) as wheel:
        contents = wheel.contents | {f"pkg/{name}.py": text for name, text in changes.items()}
        splice(folder / base.name, contents, "pkg-1.0.dist-info", wheel.metadata)
    return folder / base.name


def test_reused_members_keep_their_compressed_bytes(tmp_path):
    # Level 0 gives bytes that compressing again would not.
    levels = {"pkg/loose.txt": 0, "pkg/naïve.txt": 9, "pkg/stored.txt": None}
    base = tmp_path / f"pkg-1.0-{TAG}.whl"
    with zipfile.ZipFile(base, "w") as archive:
        archive.mkdir("pkg")
        files = dict.fromkeys([*levels, "pkg/old.py"], TEXT)
        for name, content in wheel_members("pkg-1.0", files).items():
            info, level = zipfile.ZipInfo(name, (2020, 2, 2, 2, 2, 2)), levels.get(name)
            info.external_attr = 0o100755 << 16
            archive.writestr(info, content, None if level is None else zipfile.ZIP_DEFLATED, level)

    wheel = spliced(base, tmp_path / "out", old=b"REPLACED = 1\n", new=b"")
    for name in levels:
        assert packed_bytes(wheel, name) == packed_bytes(base, name)
        assert described(wheel, name) == described(base, name)
    members = members_of(wheel)
    assert (members["pkg/old.py"], members["pkg/new.py"]) == (b"REPLACED = 1\n", b"")
    assert list(members)[-1] == "pkg-1.0.dist-info/RECORD"
    assert checks(wheel) == []


def test_the_same_members_give_the_same_wheel(tmp_path):
    base = make_wheel(tmp_path, files={"pkg/a.py": TEXT})
    first = spliced(base, tmp_path / "first", b=b"1", c=b"2")
    assert first.read_bytes() == spliced(base, tmp_path / "second", c=b"2", b=b"1").read_bytes()


@pytest.mark.parametrize("name", ["pkg/a.py", "pkg/unlisted.py"])
def test_a_member_that_was_tampered_with_gets_no_true_record(tmp_path, name):
    base = make_wheel(tmp_path, files={"pkg/a.py": TEXT})
    write_zip(base, members_of(base) | {name: b"tampered"})
    assert "record" in checks(spliced(base, tmp_path / "out"))


@pytest.mark.parametrize("members", [None, {"pkg/a.py": ""}, {"pkg-1.0.dist-info/METADATA": ""}])
def test_what_is_no_wheel_is_refused(tmp_path, members):
    path = tmp_path / "pkg.whl"
    path.write_bytes(b"not a zip")
    if members:
        write_zip(path, members)
    with pytest.raises(RefusedError, match="not a sound wheel"):
        PackedWheel(path)
