"""manifest.json: what a release folder holds, and what it was made from."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, Self

from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.output.release_folder import FORMAT, MANIFEST, read_manifest_json
from jaxlib_builder.output.symbols import BUILD_ID, symbols_name
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.wheels.public_options import public_bazel_options

_SCHEMA = 1
_FILE_NAME = re.compile(r"\w[\w.+!]*-[\w.+!-]+\.(whl|tar\.gz)", re.ASCII)


@dataclass(frozen=True)
class Identity:
    """What all cells of one release share. `changes` is a digest of the uncommitted changes."""

    project: str
    version: str
    wheel_type: str
    commit: str | None
    changes: str | None
    matrix: list[str]


@dataclass(frozen=True)
class SymbolsRecord:
    """The file with the debug symbols of one of a wheel's libraries."""

    build_id: str
    sha256: str
    size: int

    def __post_init__(self) -> None:
        if not BUILD_ID.fullmatch(self.build_id):
            raise ValueError(f"{self.build_id!r} is not a build id")

    @property
    def name(self) -> str:
        return symbols_name(self.build_id)

    def is_in(self, folder: Path) -> bool:
        return _has_hash(folder / self.name, self.sha256)


@dataclass(frozen=True)
class FileRecord:
    """A wheel or an sdist. `needed` are the shared libraries that it links and does not hold."""

    name: str
    sha256: str
    size: int
    needed: list[str]
    symbols: list[SymbolsRecord] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if key != "symbols" or value}

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        fields = {**entry}
        symbols = [SymbolsRecord(**each) for each in fields.pop("symbols", ())]
        return cls(**fields, symbols=symbols)

    @property
    def with_symbols(self) -> "list[FileRecord | SymbolsRecord]":
        return [self, *self.symbols]

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @property
    def project(self) -> str:
        """Returns the normalised name of the file's distribution."""
        return re.sub(r"[_.]+", "-", self.name.partition("-")[0]).lower()

    @property
    def version(self) -> str:
        return self.name.removesuffix(".tar.gz").split("-")[1]

    def is_in(self, folder: Path) -> bool:
        """Says whether the folder holds this file, with the recorded hash."""
        return _has_hash(folder / self.name, self.sha256)


def _has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and sha256_of(path) == sha256


@dataclass(frozen=True)
class CellRecord:
    """How one cell was built. While the digest `inputs` is the same, it need not be rebuilt."""

    name: str
    accelerator: str
    python: str
    files: list[str]
    smoke_tested: bool
    builder: str
    inputs: str | None
    xla_revision: str | None
    options: list[str]
    toolchains: list[dict[str, Any]]
    target_cpu: str | None = None

    def as_json(self) -> dict[str, object]:
        # An empty key would change the digests of existing manifests.
        return {key: value for key, value in asdict(self).items() if value or key != "target_cpu"}

    def public(self) -> Self:
        """Returns a copy with no private values in its options, and no folders in its programs."""
        toolchains = [
            {**each, "program": PurePath(each["program"]).name} if each.get("program") else each
            for each in self.toolchains
        ]
        return replace(self, options=public_bazel_options(self.options), toolchains=toolchains)


@dataclass(frozen=True)
class Manifest:
    """The record of one release."""

    identity: Identity
    cells: list[CellRecord]
    files: dict[str, FileRecord]

    @property
    def missing(self) -> list[str]:
        present = {cell.name for cell in self.cells}
        return [name for name in self.identity.matrix if name not in present]

    def as_json(self) -> dict[str, object]:
        return {
            **asdict(self.identity),
            "complete": not self.missing,
            "files": [self.files[name].as_json() for name in sorted(self.files)],
            "cells": [cell.as_json() for cell in self.cells],
        }

    @classmethod
    def from_json(cls, document: Any) -> Self:
        identity = Identity(**{key: document[key] for key in Identity.__annotations__})
        Version(identity.version)
        cells = [CellRecord(**entry) for entry in document["cells"]]
        files = {entry["name"]: FileRecord.from_json(entry) for entry in document["files"]}
        for name in (*files, *(name for cell in cells for name in cell.files)):
            if name not in files or not _FILE_NAME.fullmatch(name):
                raise ValueError(f"{name!r} is not one of its wheels or sdists")
        return cls(identity, cells, files)

    def write(self, folder: Path) -> None:
        Catalogue([self], {}).write(folder)

    @staticmethod
    def read(folder: Path) -> "Manifest":
        """Returns the release that was last written to the folder."""
        return Catalogue.read(folder).releases[0]


@dataclass(frozen=True)
class Catalogue:
    """All that manifest.json holds. The first of `releases` is the one that was written last.

    `listings` has the hashes of the checksums, the bill of materials and the index's pages.
    """

    releases: list[Manifest]
    listings: dict[str, str]

    def as_json(self) -> dict[str, object]:
        last, *others = (release.as_json() for release in self.releases)
        document = {"schema": _SCHEMA, "format": FORMAT, **last}
        if not self.listings:
            return document
        document |= {"other_releases": others, "listings": self.listings}
        return {**document, "digest": hashlib.sha256(json.dumps(document).encode()).hexdigest()}

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(json.dumps(self.as_json(), indent=2) + "\n")

    def is_as_written_in(self, folder: Path) -> bool:
        """Says whether the folder's manifest.json is unedited, by its keys and its digest."""
        return bool(read_manifest_json(folder) == self.as_json())

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            document = read_manifest_json(folder)
            if document["schema"] != _SCHEMA:
                raise ValueError(f"its format is version {document['schema']}, not {_SCHEMA}")
            entries = (document, *document.get("other_releases", ()))
            return cls(list(map(Manifest.from_json, entries)), dict(document.get("listings", {})))
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise RefusedError(
                f"Cannot read {folder / MANIFEST}: {error}.",
                "Write that folder again with this version of jaxlib-builder, in a new place.",
            ) from error


def files_of(releases: Iterable[Manifest]) -> dict[str, FileRecord]:
    """Returns the files of all the releases, sorted by name."""
    files = {name: file for release in releases for name, file in release.files.items()}
    return dict(sorted(files.items()))
