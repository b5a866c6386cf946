"""What the store takes out of wheels and sdists."""

import errno
import io
import tarfile
from pathlib import Path

from jaxlib_builder.store import pypi
from jaxlib_builder.store.locks import KEEP_WHOLE
from support import write_zip


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def test_a_wheel_gives_the_members_of_each_pattern(tmp_path):
    wheel = write_zip(tmp_path / "a-1-py3-none-any.whl", {"a/b.h": "", "a/b.so": "", "NOTICE": ""})
    pypi.unpack(wheel, "a/*.h NOTICE", tmp_path / "tree")
    assert files_in(tmp_path / "tree") == ["site-packages/NOTICE", "site-packages/a/b.h"]


def test_an_sdist_gives_only_plain_files_inside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a-1.tar.gz", "w:gz") as sdist:
        link = tarfile.TarInfo("a-1/link.h")
        link.type, link.linkname = tarfile.SYMTYPE, "lib/a.h"
        sdist.addfile(link)
        for name in ("lib/a.h", "setup.py", "../../up.h", f"{tmp_path}/absolute.h"):
            sdist.addfile(tarfile.TarInfo(f"a-1/{name}"), io.BytesIO())
    pypi.unpack(tmp_path / "a-1.tar.gz", "*.h", tmp_path / "tree")
    assert files_in(tmp_path) == ["a-1.tar.gz", "tree/source/lib/a.h"]


def test_a_whole_wheel_is_copied_where_it_cannot_be_linked(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Another file system")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    wheel = write_zip(tmp_path / "a-1-py3-none-any.whl", {"a.py": ""})
    (tmp_path / "tree").mkdir()
    pypi.unpack(wheel, KEEP_WHOLE, tmp_path / "tree")
    assert (tmp_path / "tree" / wheel.name).read_bytes() == wheel.read_bytes()
