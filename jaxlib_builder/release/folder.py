"""Adds a release to a release folder: all of it, or nothing."""

import os
import shutil
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.output.swap import swapping
from jaxlib_builder.release import provenance, versions
from jaxlib_builder.release.index import INDEX, index_pages, page_names
from jaxlib_builder.release.manifest import (
    MANIFEST,
    Catalogue,
    Manifest,
    files_of,
    is_release_folder,
)
from jaxlib_builder.release.sbom import SBOM, release_sbom, without_its_maker
from jaxlib_builder.system.files import obstacle_to_writing, sha256_of

CHECKSUMS = "SHA256SUMS"


@dataclass(frozen=True)
class ReleaseFolder:
    """With `force`, a final version is replaced, and so is a file of ours that has been changed."""

    path: Path
    force: bool = False

    def refuse_obstacles(self, new: Manifest | None = None) -> None:
        """Refuses whatever would be lost to a release, of which this much is known so far."""
        folder, catalogue = self.path, self._catalogue()
        files = new.files.values() if new else ()
        arriving = [file.name for file in files if not file.is_in(folder)]
        _refuse_strangers(folder, _names_in(catalogue.releases), arriving)
        if obstacle := obstacle_to_writing(folder):
            raise RefusedError(obstacle, "Choose another folder with --output_path.")
        if self.force or not catalogue.releases:
            return
        changed = list(_changed_listings(folder, catalogue))
        if new:
            versions.refuse_replacing_a_final(folder, catalogue.releases, new)
            for old in catalogue.releases:
                if versions.is_same_version(old.identity, new.identity):
                    changed += versions.changed_files(folder, old)
        if changed:
            raise RefusedError(
                f"{folder / changed[0]} has been changed since jaxlib-builder wrote it.",
                "Put it back as it was, or pass --force to overwrite it.",
            )

    def strays(self) -> list[str]:
        """Returns the files that an upload of the folder would take for part of a release."""
        found = (path.name for kind in ("*.whl", "*.tar.gz") for path in self.path.glob(kind))
        return sorted(set(found) - files_of(self._catalogue().releases).keys())

    def write(self, manifest: Manifest, paths: Mapping[str, Path]) -> None:
        """`paths` says where each of the manifest's files is now."""
        self.refuse_obstacles(manifest)
        folder, present = self.path, self._catalogue().releases
        releases = [manifest, *versions.staying(folder, present, manifest)]
        rivals = [p for p in present if versions.is_same_version(p.identity, manifest.identity)]
        replaced = sorted(files_of(rivals).keys() - files_of(releases).keys())
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with swapping(folder) as swap:
                _fill(swap.new, folder, releases, paths)
                # The manifest says which files are ours, and the index and the checksums which are
                # ready. So it is there for as long as any of them is, and they only when all are.
                arriving = [MANIFEST, *manifest.files, SBOM, CHECKSUMS, INDEX]
                swap.commit([MANIFEST, *replaced, *arriving[1:]][::-1], arriving)
        except OSError as error:
            raise BuilderError(
                f"Cannot write the release to {folder}: {error.strerror or error}.",
                "The folder is as it was. Mend that, or choose another --output_path.",
            ) from error

    def _catalogue(self) -> Catalogue:
        return Catalogue.read(self.path) if is_release_folder(self.path) else Catalogue([], {})


def _refuse_strangers(folder: Path, ours: Collection[str], arriving: Collection[str]) -> None:
    in_the_way = [folder / name for name in (MANIFEST, CHECKSUMS, SBOM, *arriving)]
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


def _names_in(releases: Sequence[Manifest]) -> list[str]:
    files = files_of(releases)
    return [MANIFEST, *files, SBOM, CHECKSUMS, *page_names(files.values())] if releases else []


def _changed_listings(folder: Path, catalogue: Catalogue) -> Iterator[str]:
    if not catalogue.is_as_written_in(folder):
        yield MANIFEST
    for name, digest in catalogue.listings.items():
        if (folder / name).is_file() and sha256_of(folder / name) != digest:
            yield name
    if catalogue.listings:
        return
    # A manifest need not have their hashes. They are then made again, if the wheels allow it.
    with suppress(OSError, zipfile.BadZipFile):
        paths = {name: folder / name for name in files_of(catalogue.releases)}
        for name, content in _listings(catalogue.releases, paths).items():
            read = without_its_maker if name == SBOM else bytes
            if (folder / name).is_file() and read((folder / name).read_bytes()) != read(content):
                yield name


def _listings(releases: Sequence[Manifest], paths: Mapping[str, Path]) -> dict[str, bytes]:
    """Returns the checksums, the bill of materials and the index, by their names in the folder."""
    files = list(files_of(releases).values())
    return {
        CHECKSUMS: "".join(f"{file.sha256}  {file.name}\n" for file in files).encode(),
        SBOM: release_sbom(releases, paths),
        **index_pages(files, paths),
    }


def _fill(
    staging: Path, folder: Path, releases: Sequence[Manifest], arriving: Mapping[str, Path]
) -> None:
    paths = {name: folder / name for name in files_of(releases)}
    for name in releases[0].files:
        paths[name] = shutil.copyfile(arriving[name], staging / name)
    listings = _listings(releases, paths)
    for name, content in listings.items():
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).write_bytes(content)
    digests = {name: sha256_of(staging / name) for name in listings}
    Catalogue(list(map(provenance.fit_to_publish, releases)), digests).write(staging)
