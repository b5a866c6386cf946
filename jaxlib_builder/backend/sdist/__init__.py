"""A kernel workspace's source distribution. Its bytes depend on the files' contents alone."""

import gzip
import io
import os
import tarfile
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.backend.sdist.pyproject import rewritten_pyprojects
from jaxlib_builder.backend.sdist.sources import sources_of
from jaxlib_builder.output.publish import publish
from jaxlib_builder.project import KernelProject
from jaxlib_builder.project.listing import PKG_INFO
from jaxlib_builder.wheels.writer import Content
from jaxlib_builder.workspaces.kernels import KernelWorkspace

# Tools that repack an sdist as a zip file fail on anything before 1980, in any time zone.
_TIME = 315_619_200


def write_sdist(
    workspace: KernelWorkspace, version: Version, folder: Path, without: Collection[Path] = ()
) -> Path:
    """`version` is written into the sdist, so that every wheel built from it has that version."""
    project = workspace.project
    stem = f"{project.metadata.package}-{version}"
    path = folder / f"{stem}.tar.gz"
    members: dict[str, Content] = {
        **sources_of(project, [each.resolve() for each in (folder, path, *without)]),
        **{file.source: file.content(version) for file in project.version_files},
        **rewritten_pyprojects(project, version),
        PKG_INFO: _pkg_info(project, version),
    }
    with tempfile.TemporaryDirectory() as scratch:
        _write_archive(draft := Path(scratch, path.name), stem, members)
        publish([draft], folder)
    return path


def _pkg_info(project: KernelProject, version: Version) -> bytes:
    # PEP 639 names them from the top of the sdist, wherever the project's own folder is.
    licenses = [os.path.relpath(file, project.root) for file in project.metadata.licenses.values()]
    message = project.metadata.with_version(version).core_metadata(licenses)
    # A wheel adds the licences of what is linked into it, and extras for its plugins.
    for field in ("License-File", "Provides-Extra", "Requires-Dist"):
        message["Dynamic"] = field
    return bytes(message)


def _write_archive(path: Path, stem: str, members: Mapping[str, Content]) -> None:
    with (
        gzip.GzipFile(path, "wb", mtime=_TIME) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        for name, content in sorted(members.items()):
            _add(archive, tarfile.TarInfo(f"{stem}/{name}"), content)


def _add(archive: tarfile.TarFile, entry: tarfile.TarInfo, content: Content) -> None:
    entry.mtime = _TIME
    if isinstance(content, bytes):
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    elif content.is_dir():
        entry.type = tarfile.SYMTYPE
        entry.linkname = str(content.readlink())
        archive.addfile(entry)
    else:
        status = content.stat()
        entry.size, entry.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
        with content.open("rb") as file:
            archive.addfile(entry, file)
