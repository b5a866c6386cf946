"""Lists what a store holds and who uses it, and prunes the rest.

Only what proves to be the store's own is listed or deleted: a folder by the lock inside it, and
an archive by its hash.
"""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store.downloads import archive_path
from jaxlib_builder.store.inventory import size_on_disk
from jaxlib_builder.store.locks import LIBRARIES, Lock
from jaxlib_builder.store.published import current_locks
from jaxlib_builder.store.rules import Rules, rules_dir_of
from jaxlib_builder.store.store import MANIFEST, Store, try_exclusive_lock
from jaxlib_builder.system.files import sha256_of

IDLE_DAYS = 30

_PARTIAL = re.compile(r"([a-z][a-z0-9-]*-[0-9][0-9.]*-)?[0-9a-f]{12}\.partial")


@dataclass(frozen=True)
class Removal:
    path: Path
    size: int


def installed(store: Store) -> list[Lock]:
    """Returns the locks of the toolchains that any version of this tool has installed."""
    locks = []
    for manifest in sorted(store.toolchains_dir.glob(f"*/{MANIFEST}")):
        with suppress(OSError, RefusedError):
            lock = Lock.read(manifest)
            if store.path_of(lock) == manifest.parent and not manifest.parent.is_symlink():
                locks.append(lock)
    return locks


def workspaces_using(store: Store, lock: Lock) -> list[Path]:
    """Returns the workspaces whose rc file names a toolchain, so that plain `bazel` needs it."""
    return _configured_with(store.path_of(lock), [store.users_file(lock)])


def prune(store: Store, *, everything: bool, dry_run: bool) -> list[Removal]:
    """Removes unused toolchains: those superseded or long idle, or with `everything`, all."""
    current = {lock.digest for lock in current_locks()}
    removals, kept = [], []
    for lock in installed(store):
        folder = store.path_of(lock)
        is_current = lock.digest in current or lock.name == LIBRARIES
        is_wanted = is_current and not everything and not _is_idle(store, lock)
        with try_exclusive_lock(store.users_file(lock)) as is_free:
            if is_wanted or not is_free or workspaces_using(store, lock) or _is_running(folder):
                kept.append(lock)
                continue
            removals.append(Removal(folder, size_on_disk(folder) - _shared_size(store, lock)))
            if not dry_run:
                Path(f"{folder}.files").unlink(missing_ok=True)
                _delete(folder)
    if store.toolchains_dir.is_dir():
        # Every install, export and import holds a shared lock on this file.
        with try_exclusive_lock(store.downloads_lock_file) as is_free:
            for path in (*_leftovers(store, kept), *_old_rules(store)) if is_free else ():
                removals.append(Removal(path, size_on_disk(path)))
                if not dry_run:
                    _delete(path)
    return removals


def _shared_size(store: Store, lock: Lock) -> int:
    """Returns the size of the files in a toolchain's folder that are hard links to its archives."""
    size = 0
    for wheel in lock.pypi:
        with suppress(OSError):
            if archive_path(wheel, store.downloads_dir).samefile(store.path_of(lock) / wheel.file):
                size += wheel.size
    return size


def _delete(folder: Path) -> None:
    # Rename it first, so that an interruption leaves nothing that passes for a toolchain.
    if not _PARTIAL.fullmatch(folder.name):
        shutil.rmtree(doomed := Path(f"{folder}.partial"), ignore_errors=True)
        folder = folder.rename(doomed)
    shutil.rmtree(folder)


def _leftovers(store: Store, kept: list[Lock]) -> Iterator[Path]:
    """Yields the folders that killed runs left, and the archives of removed toolchains."""
    places = (store.toolchains_dir, store.downloads_dir, rules_dir_of(store.host.cache_dir))
    for path in (path for place in places for path in sorted(place.glob("*.partial"))):
        if _PARTIAL.fullmatch(path.name) and path.is_dir() and not path.is_symlink():
            yield path
    needed = {
        archive_path(each, store.downloads_dir).parent for lock in kept for each in lock.archives
    }
    for folder in sorted(set(store.downloads_dir.glob("[0-9a-f]" * 12)) - needed):
        files = list(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []
        if files and all(f.is_file() and sha256_of(f).startswith(folder.name) for f in files):
            yield folder


def _old_rules(store: Store) -> Iterator[Path]:
    """Yields other versions' copies of the Bazel rules that no workspace still uses."""
    current = Rules.of_this_tool(store.host.cache_dir).folder
    lists = list(store.toolchains_dir.glob("*.users"))
    for folder in sorted(current.parent.glob("[0-9a-f]" * 12)):
        # A copy's rc file names its own folder.
        is_a_copy = os.fsencode(folder) in _bytes_of(folder / ".bazelrc")
        is_used = folder == current or _configured_with(folder, lists)
        if is_a_copy and not (is_used or folder.is_symlink()):
            yield folder


def _configured_with(folder: Path, lists_of_users: Iterable[Path]) -> list[Path]:
    lines = (line for path in lists_of_users for line in _bytes_of(path).splitlines())
    workspaces = (Path(os.fsdecode(line)) for line in dict.fromkeys(lines))
    return [each for each in workspaces if folder.name.encode() in _bytes_of(each / RC_FILE)]


def _is_idle(store: Store, lock: Lock) -> bool:
    marks = filter(Path.exists, (store.path_of(lock) / MANIFEST, store.users_file(lock)))
    last_used = max((mark.stat().st_mtime for mark in marks), default=0)
    return time.time() - last_used > IDLE_DAYS * 24 * 3600


def _is_running(folder: Path) -> bool:
    """Says whether a program in `folder` is running, as a Bazel server does after a build."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "exe").readlink().is_relative_to(folder):
                return True
    return False


def _bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (OSError, ValueError):
        return b""
