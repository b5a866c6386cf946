"""Adds a release to a release folder, all or nothing, and decides which earlier ones stay."""

import os
import shutil
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.output.release_folder import MANIFEST, is_release_folder
from jaxlib_builder.output.swap import staged_swap
from jaxlib_builder.output.symbols import symbols_following_wheels
from jaxlib_builder.release.listings import (
    CHECKSUMS,
    INDEX,
    SBOM,
    listings_of,
    page_names,
    sbom_without_tool_version,
)
from jaxlib_builder.release.manifest import Catalogue, FileRecord, Identity, Manifest, files_of
from jaxlib_builder.system.files import obstacle_to_writing, sha256_of


@dataclass(frozen=True)
class ReleaseFolder:
    """The output folder. With `force`, a final version or an edited file there may be replaced."""

    path: Path
    force: bool = False

    def refuse_obstacles(self, new: Manifest | None = None) -> None:
        """Refuses if writing would lose anything. `new` is what is known of the release so far."""
        folder, catalogue = self.path, self._catalogue()
        files = new.files.values() if new else ()
        arriving = [
            each.name for file in files for each in file.with_symbols if not each.is_in(folder)
        ]
        _refuse_foreign_files(folder, _names_in(catalogue.releases), arriving)
        if obstacle := obstacle_to_writing(folder):
            raise RefusedError(obstacle, "Choose another folder with --output_path.")
        if self.force or not catalogue.releases:
            return
        changed = list(_changed_listings(folder, catalogue))
        if new:
            _refuse_replacing_a_final(folder, catalogue.releases, new)
            for old in catalogue.releases:
                if _is_same_version(old.identity, new.identity):
                    listed = (each for file in old.files.values() for each in file.with_symbols)
                    present = (each for each in listed if os.path.lexists(folder / each.name))
                    changed += (file.name for file in present if not file.is_in(folder))
        if changed:
            raise RefusedError(
                f"{folder / changed[0]} has been changed since jaxlib-builder wrote it.",
                "Put it back as it was, or pass --force to overwrite it.",
            )

    def unlisted_files(self) -> list[str]:
        """Returns the files that an upload of the folder would take for part of a release."""
        found = (path.name for kind in ("*.whl", "*.tar.gz") for path in self.path.glob(kind))
        return sorted(set(found) - files_of(self._catalogue().releases).keys())

    def write(self, manifest: Manifest, paths: Mapping[str, Path]) -> None:
        """Adds the release. `paths` says where each of its files and their symbols is now."""
        self.refuse_obstacles(manifest)
        folder, present = self.path, self._catalogue().releases
        releases = [manifest, *_remaining_releases(folder, present, manifest)]
        rivals = [p for p in present if _is_same_version(p.identity, manifest.identity)]
        replaced = sorted(files_of(rivals).keys() - files_of(releases).keys())
        symbols = {s.build_id: paths[s.name] for f in manifest.files.values() for s in f.symbols}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with symbols_following_wheels(folder, symbols), staged_swap(folder) as swap:
                _write_staging(swap.new, folder, releases, paths)
                # The manifest marks the files as ours, so it arrives first and leaves last. The
                # checksums and the index promise that all files are there, so they do the reverse.
                arriving = [MANIFEST, *manifest.files, SBOM, CHECKSUMS, INDEX]
                swap.commit([MANIFEST, *replaced, *arriving[1:]][::-1], arriving)
        except OSError as error:
            raise BuilderError(
                f"Cannot write the release to {folder}: {error.strerror or error}.",
                "The folder is as it was. Mend that, or choose another --output_path.",
            ) from error

    def _catalogue(self) -> Catalogue:
        return Catalogue.read(self.path) if is_release_folder(self.path) else Catalogue([], {})


def _refuse_foreign_files(folder: Path, ours: Collection[str], arriving: Collection[str]) -> None:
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
    names = (each.name for file in files.values() for each in file.with_symbols)
    return [MANIFEST, *names, SBOM, CHECKSUMS, *page_names(files.values())] if releases else []


def _changed_listings(folder: Path, catalogue: Catalogue) -> Iterator[str]:
    if not catalogue.is_as_written_in(folder):
        yield MANIFEST
    for name, digest in catalogue.listings.items():
        if (folder / name).is_file() and sha256_of(folder / name) != digest:
            yield name
    if catalogue.listings:
        return
    # This manifest has no hashes of the listings, so compare them with newly made ones.
    with suppress(OSError, zipfile.BadZipFile):
        paths = {name: folder / name for name in files_of(catalogue.releases)}
        for name, content in listings_of(catalogue.releases, paths).items():
            read = sbom_without_tool_version if name == SBOM else bytes
            if (folder / name).is_file() and read((folder / name).read_bytes()) != read(content):
                yield name


def _write_staging(
    staging: Path, folder: Path, releases: Sequence[Manifest], arriving: Mapping[str, Path]
) -> None:
    paths = {name: folder / name for name in files_of(releases)}
    for name in releases[0].files:
        paths[name] = shutil.copyfile(arriving[name], staging / name)
    listings = listings_of(releases, paths)
    for name, content in listings.items():
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).write_bytes(content)
    digests = {name: sha256_of(staging / name) for name in listings}
    public = [replace(each, cells=[cell.public() for cell in each.cells]) for each in releases]
    Catalogue(public, digests).write(staging)


def _refuse_replacing_a_final(folder: Path, present: Sequence[Manifest], new: Manifest) -> None:
    """Refuses to replace a final version with one from other sources, or with other bytes."""
    for old in (each for each in present if _is_same_version(each.identity, new.identity)):
        if not _is_final(old.identity, new.identity):
            continue
        # A cell that an incomplete release still lacks may be the one to supply a shared file.
        awaited = old.missing if old.identity == new.identity else []
        supplied = {name for cell in new.cells if cell.name in awaited for name in cell.files}
        if not _has_same_sources(old.identity, new.identity):
            difference = f"made from other sources (commit {old.identity.commit})"
        elif replaced := _replaced(old, new) - supplied:
            difference = f"with other bytes in {min(replaced)}"
        else:
            continue
        raise RefusedError(
            f"{folder} already holds {old.identity.project} {old.identity.version}, {difference}.",
            "Raise the version. If nobody has those files yet, pass --force to replace them.",
        )


def _remaining_releases(
    folder: Path, present: Sequence[Manifest], new: Manifest
) -> Iterator[Manifest]:
    """Yields what remains of each release. A file that was deleted or changed is no part of it."""
    for old in present:
        cells = old.cells
        if _is_same_version(old.identity, new.identity):
            if not _has_same_sources(old.identity, new.identity):
                continue
            replaced = _replaced(old, new)
            cells = [cell for cell in cells if replaced.isdisjoint(cell.files)]
        names = {name for cell in cells for name in cell.files}
        files = {n: file for n, file in old.files.items() if n in names and file.is_in(folder)}
        cells = [replace(cell, files=[n for n in cell.files if n in files]) for cell in cells]
        if cells := [cell for cell in cells if set(cell.files) - new.files.keys()]:
            listed = {n: _less_lost_symbols(files[n], folder) for cell in cells for n in cell.files}
            yield Manifest(old.identity, cells, listed)


def _less_lost_symbols(file: FileRecord, folder: Path) -> FileRecord:
    return replace(file, symbols=[each for each in file.symbols if each.is_in(folder)])


def _is_same_version(old: Identity, new: Identity) -> bool:
    return old.project == new.project and Version(old.version) == Version(new.version)


def _is_final(old: Identity, new: Identity) -> bool:
    """Says whether `old` may not be replaced. A dev version may be, unless `old` outranks `new`."""
    is_outranked = old.wheel_type == "release" and new.wheel_type != "release"
    return is_outranked or not Version(old.version).is_devrelease


def _has_same_sources(old: Identity, new: Identity) -> bool:
    return (old.commit, old.changes) == (new.commit, new.changes)


def _replaced(old: Manifest, new: Manifest) -> set[str]:
    return {n for n, file in new.files.items() if old.files.get(n, file).sha256 != file.sha256}
