"""Exports and imports bundles, which carry toolchains to a machine with no network.

A bundle is a plain tar file: `bundle.json`, then the locks' archives as `archives/<sha256>/<file>`.
An import installs only what this tool's own locks name, and checks each archive against its lock.
The archives of a project's libraries are stored by hash, and unpacked when a build needs them.
"""

import io
import json
import os
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.store.downloads import Downloads
from jaxlib_builder.store.locks import LIBRARIES, Archive, CondaPackage, Lock, libraries_lock
from jaxlib_builder.store.published import current_locks
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.files import atomic_write, overwrite_refusal

_SCHEMA = 1
_INDEX = "bundle.json"
_LARGEST_INDEX = 2**20
_EXPORT_AGAIN = "Copy it again, or make another with `jaxlib-builder toolchains export`."


def export_bundle(
    store: Store, locks: Sequence[Lock], path: Path, emit: Emit, *, overwrite: bool = False
) -> None:
    """Writes a bundle, whose bytes depend on `locks` alone."""
    _refuse_unwritable(path)
    locks = sorted(locks, key=lambda lock: (lock.title, lock.digest))
    contents = {"schema": _SCHEMA, "toolchains": list(map(_index_entry, locks))}
    index = json.dumps(contents, indent=1).encode()
    if path.exists() and not (overwrite or _is_empty_or_has_index(path, index)):
        raise overwrite_refusal(path)
    with atomic_write(path) as file, tarfile.open(fileobj=file, mode="w") as bundle:
        bundle.addfile(_header(_INDEX, len(index)), io.BytesIO(index))
        added: set[str] = set()
        for lock in locks:
            with step(f"Adding {lock.title}", emit), store.locked_scratch(lock, emit) as scratch:
                downloads = store.download(lock, scratch, emit)
                for archive in (each for each in lock.archives if each.sha256 not in added):
                    _add(bundle, archive, downloads.path_of(archive), path)
                    added.add(archive.sha256)


def import_bundle(store: Store, path: Path, emit: Emit) -> list[Lock]:
    """Checks every archive in a bundle, then installs its toolchains and returns their locks."""
    with _open_bundle(path) as bundle:
        locks = _locks_in(bundle, path, emit)
        checked: set[str] = set()
        for lock in locks:
            with step(f"Checking {lock.title}", emit), store.locked_scratch(lock, emit) as scratch:
                downloads = Downloads(store.downloads_dir, scratch, lock.archives, emit)
                for archive in (each for each in lock.archives if each.sha256 not in checked):
                    _extract(bundle, archive, downloads)
                    checked.add(archive.sha256)
    for lock in (lock for lock in locks if lock.name != LIBRARIES):
        replace(store, offline=True).ensure(lock, emit, thorough=True)
    return locks


def _index_entry(lock: Lock) -> dict[str, object]:
    packages = {"conda": list(map(asdict, lock.conda))} if lock.name == LIBRARIES else {}
    return {"name": lock.full_name, "version": lock.version, "lock": lock.digest, **packages}


def _member_name(archive: Archive) -> str:
    return f"archives/{archive.sha256}/{archive.file}"


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size = size
    return header


def _add(bundle: tarfile.TarFile, archive: Archive, source: Path, destination: Path) -> None:
    with source.open("rb") as file:
        try:
            bundle.addfile(_header(_member_name(archive), archive.size), file)
        except OSError as error:  # Otherwise the store would report that its own disk is full.
            raise BuilderError(
                f"Cannot write {destination}: {error.strerror}.", "Choose a disk with more space."
            ) from error


def _refuse_unwritable(path: Path) -> None:
    advice = "Name a new file in a folder that you can write to."
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise RefusedError(f"Cannot write to the folder {path.parent}.", advice)
    if os.path.lexists(path) and not path.is_file():
        raise RefusedError(f"{path} exists and is not a file, so it is not replaced.", advice)


def _is_empty_or_has_index(path: Path, index: bytes) -> bool:
    # The index comes first and decides the rest, so there is no need to fetch and compare it all.
    start = _header(_INDEX, len(index)).tobuf() + index
    with path.open("rb") as file:
        return file.read(len(start)) in (b"", start)


@contextmanager
def _open_bundle(path: Path) -> Iterator[tarfile.TarFile]:
    if not path.is_file():
        raise RefusedError(f"{path} is not a file.", "Name a bundle from `toolchains export`.")
    try:
        bundle = tarfile.open(path, "r:")  # noqa: SIM115
    except tarfile.TarError as error:
        raise RefusedError(f"{path} is not a toolchain bundle.", _EXPORT_AGAIN) from error
    try:
        with bundle:
            yield bundle
    except tarfile.TarError as error:
        raise BuilderError(
            f"{path} is cut short or damaged: {error}. Nothing was installed.", _EXPORT_AGAIN
        ) from error


def _locks_in(bundle: tarfile.TarFile, path: Path, emit: Emit) -> list[Lock]:
    try:
        if (file := _open_member(bundle, _INDEX)) is None:
            raise ValueError(f"it has no {_INDEX}")
        index = json.loads(file.read(_LARGEST_INDEX))
        if index["schema"] != _SCHEMA:
            raise ValueError(f"its format is version {index['schema']}, and this tool reads 1")
        listed = {f"{each['name']} {each['version']}": each["lock"] for each in index["toolchains"]}
        of_projects = [
            libraries_lock(tuple(CondaPackage(**package) for package in each["conda"]))
            for each in index["toolchains"]
            if each["name"] == LIBRARIES
        ]
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise RefusedError(f"Cannot read the bundle {path}: {error}.", _EXPORT_AGAIN) from error
    locks = [lock for lock in current_locks() if listed.get(lock.title) == lock.digest]
    locks += of_projects
    if others := sorted(listed.keys() - {f"{lock.full_name} {lock.version}" for lock in locks}):
        message = f"This jaxlib-builder has other locks than the bundle for {', '.join(others)}."
        advice = "Export and import with the same version of jaxlib-builder."
        if not locks:
            raise RefusedError(message, advice)
        emit(Notice(f"{message} They are left out. {advice}", is_warning=True))
    return locks


def _open_member(bundle: tarfile.TarFile, name: str, size: int | None = None) -> IO[bytes] | None:
    header = next((each for each in bundle if each.name.removeprefix("./") == name), None)
    is_right = header and header.isfile() and size in (None, header.size)
    return bundle.extractfile(header) if header and is_right else None


def _extract(bundle: tarfile.TarFile, archive: Archive, downloads: Downloads) -> None:
    if (file := _open_member(bundle, _member_name(archive), archive.size)) is None:
        raise BuilderError(
            f"The bundle has no {archive.file} of the size and sha256 that its lock gives. "
            "Nothing was installed.",
            _EXPORT_AGAIN,
        )
    with (downloads.scratch / archive.file).open("wb") as copy:
        shutil.copyfileobj(file, copy)
    downloads.verify_and_keep(archive, _EXPORT_AGAIN)
