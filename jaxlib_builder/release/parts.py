"""Joins release folders that each hold some cells: those of one run, or of many machines."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.output.release_folder import MANIFEST, is_release_folder
from jaxlib_builder.output.swap import STAGING_PREFIX
from jaxlib_builder.release.manifest import CellRecord, FileRecord, Manifest


@dataclass(frozen=True)
class Part:
    """A folder with some of a release's cells."""

    folder: Path
    manifest: Manifest

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = Manifest.read(folder)
        for file in (each for f in manifest.files.values() for each in f.with_symbols):
            if not file.is_in(folder):
                path = folder / file.name
                raise RefusedError(
                    f"{path} is missing, or is not the file that was built and verified.",
                    "Copy that folder again, or build its cells again with --only.",
                )
        return cls(folder, manifest)

    @classmethod
    def intact_cells(cls, folder: Path, spares: Sequence[FileRecord] = ()) -> Self | None:
        """Returns the folder's cells whose files are unchanged or among `spares`, if any are."""
        try:
            manifest = Manifest.read(folder)
        except RefusedError:
            return None
        files = {
            name: file
            for name, file in manifest.files.items()
            if file in spares or all(each.is_in(folder) for each in file.with_symbols)
        }
        cells = [cell for cell in manifest.cells if files.keys() >= set(cell.files)]
        return cls(folder, Manifest(manifest.identity, cells, files)) if cells else None


@dataclass(frozen=True)
class Joined:
    """Parts as one release. `mixed` cells were tested with another build of a shared wheel."""

    manifest: Manifest
    paths: dict[str, Path]
    mixed: list[CellRecord]


def join(parts: Sequence[Part]) -> Joined:
    """Joins the parts. Where several have the same cell or file, the first is used."""
    identity = parts[0].manifest.identity
    found = {cell.name: (cell, part) for part in reversed(parts) for cell in part.manifest.cells}
    cells = [found[name] for name in identity.matrix if name in found]
    suppliers = {name: part for cell, part in reversed(cells) for name in cell.files}
    files = {name: part.manifest.files[name] for name, part in suppliers.items()}
    mixed = [
        cell
        for cell, part in cells
        if any(files[n].is_wheel and files[n] != part.manifest.files[n] for n in cell.files)
    ]
    manifest = Manifest(identity, [cell for cell, _ in cells], files)
    paths: dict[str, Path] = {}
    for name, file in files.items():
        folder = next(part.folder for part in parts if part.manifest.files.get(name) == file)
        paths |= {each.name: folder / each.name for each in file.with_symbols}
    return Joined(manifest, paths, mixed)


def with_earlier_cells(parts: Sequence[Part], folder: Path) -> Sequence[Part]:
    """Adds the cells of this release that earlier runs with --only left in the folder."""
    spares = [file for part in parts for file in part.manifest.files.values()]
    earlier = Part.intact_cells(folder, spares)
    if earlier and earlier.manifest.identity == parts[0].manifest.identity:
        return [*parts, earlier]
    return parts


def parts_of_one_release(places: Sequence[Path], output: Path) -> list[Part]:
    """Reads the release folders at or below `places`, which together must have every cell."""
    parts = [Part.read(folder) for place in places for folder in _folders_in(place, output)]
    for part in parts:
        _refuse_other_release(parts[0], part)
    _refuse_rival_builds(parts)
    if missing := join(parts).manifest.missing:
        raise RefusedError(
            f"The release would be incomplete: no folder has {', '.join(missing)}.",
            f"Build that with --only={','.join(missing)}, and merge its folder too.",
        )
    return parts


def _folders_in(place: Path, output: Path) -> list[Path]:
    if (place / MANIFEST).exists():
        return [place]
    below = (path.parent for path in place.rglob(MANIFEST))
    folders = sorted(folder for folder in below if not folder.match(f"{STAGING_PREFIX}*/*"))
    if found := [f for f in folders if is_release_folder(f) and f.resolve() != output]:
        return found
    raise RefusedError(
        f"{place} holds no release: there is no {MANIFEST} of one in it or below it.",
        "Pass --merge the folders that `release --only` wrote.",
    )


def _refuse_other_release(first: Part, other: Part) -> None:
    for key, value in asdict(first.manifest.identity).items():
        if (found := getattr(other.manifest.identity, key)) != value:
            raise RefusedError(
                f"{first.folder} and {other.folder} are of different releases: "
                f"one has the {key} {value}, and the other {found}.",
                "Build every cell from one commit, with the flags that --list --json gives it.",
            )


def _refuse_rival_builds(parts: Sequence[Part]) -> None:
    seen: dict[str, tuple[str | None, Part]] = {}
    for part in parts:
        for cell in part.manifest.cells:
            inputs, first = seen.setdefault(cell.name, (cell.inputs, part))
            if inputs != cell.inputs:
                raise RefusedError(
                    f"{first.folder} and {part.folder} have {cell.name} with different settings.",
                    "Leave one of them out.",
                )
