"""Writes a release folder: all of it, or nothing."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.files import obstacle_to_writing
from jaxlib_builder.release.index import INDEX, page_names, write_index
from jaxlib_builder.release.manifest import MANIFEST, FileRecord, Manifest, is_release_folder
from jaxlib_builder.release.sbom import SBOM, release_sbom
from jaxlib_builder.swap import swapping

CHECKSUMS = "SHA256SUMS"


def refuse_obstacles(folder: Path, arriving: Iterable[FileRecord] = ()) -> None:
    """A release replaces an earlier one, and no file that this tool did not write."""
    ours = _written_in(folder)
    in_the_way = [folder / name for name in (MANIFEST, CHECKSUMS, SBOM)]
    in_the_way += [folder / file.name for file in arriving if not file.is_in(folder)]
    index = folder / INDEX
    in_the_way += index.rglob("*") if index.is_dir() and not index.is_symlink() else [index]
    for path in in_the_way:
        is_index_folder = path.parent == index and path.is_dir() and not path.is_symlink()
        name = path.relative_to(folder).as_posix()
        if os.path.lexists(path) and name not in ours and not is_index_folder:
            raise RefusedError(
                f"{path} is in the way of the release, and jaxlib-builder did not write it.",
                "Move it, or choose another --output_path.",
            )
    if obstacle := obstacle_to_writing(folder):
        raise RefusedError(obstacle, "Choose another folder with --output_path.")


def strays_in(folder: Path, manifest: Manifest) -> list[str]:
    """Files that an upload of the folder would take for part of the release."""
    found = (path.name for pattern in ("*.whl", "*.tar.gz") for path in folder.glob(pattern))
    return sorted(name for name in found if name not in manifest.files)


def write_folder(folder: Path, manifest: Manifest, paths: Mapping[str, Path]) -> None:
    """`paths` says where each of the manifest's files is now."""
    refuse_obstacles(folder, manifest.files.values())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with swapping(folder) as swap:
            _fill(swap.new, manifest, paths)
            # The manifest says which files are ours, and the index and the checksums which are
            # ready. So it is there for as long as any of them is, and they only when all are.
            arriving = [MANIFEST, *manifest.files, SBOM, CHECKSUMS, INDEX]
            earlier = [name for name in _written_in(folder) if "/" not in name]
            leaving = reversed(dict.fromkeys([MANIFEST, *earlier, *arriving]))
            swap.commit(list(leaving), arriving)
    except OSError as error:
        raise BuilderError(
            f"Cannot write the release to {folder}: {error.strerror or error}.",
            "The folder is as it was. Mend that, or choose another --output_path.",
        ) from error


def _written_in(folder: Path) -> list[str]:
    if not is_release_folder(folder):
        return []
    files = Manifest.read(folder).files
    return [MANIFEST, *files, SBOM, CHECKSUMS, *page_names(files.values())]


def _fill(folder: Path, manifest: Manifest, paths: Mapping[str, Path]) -> None:
    files = [manifest.files[name] for name in sorted(manifest.files)]
    for file in files:
        shutil.copyfile(paths[file.name], folder / file.name)
    (folder / CHECKSUMS).write_text("".join(f"{file.sha256}  {file.name}\n" for file in files))
    (folder / SBOM).write_bytes(release_sbom(folder, manifest))
    manifest.write(folder)
    write_index(folder, files)
