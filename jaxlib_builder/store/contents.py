"""What a store holds, who uses it, and pruning the rest.

Only what proves to be the store's own is ever listed or deleted: a folder by the lock inside it,
and an archive by its hash.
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
from jaxlib_builder.store.claims import unclaimed
from jaxlib_builder.store.downloads import place_of
from jaxlib_builder.store.inventory import size_on_disk
from jaxlib_builder.store.locks import LIBRARIES, Lock, all_locks
from jaxlib_builder.store.rules import Rules, rules_dir_of
from jaxlib_builder.store.store import MANIFEST, Store
from jaxlib_builder.system.files import sha256_of

IDLE_DAYS = 30

_PARTIAL = re.compile(r"([a-z][a-z-]*-[0-9][0-9.]*-)?[0-9a-f]{12}\.partial")


@dataclass(frozen=True)
class Removal:
    path: Path
    size: int


def installed(store: Store) -> list[Lock]:
    """By whichever version of this tool."""
    locks = []
    for manifest in sorted(store.toolchains_dir.glob(f"*/{MANIFEST}")):
        with suppress(OSError, RefusedError):
            lock = Lock.read(manifest)
            if store.path_of(lock) == manifest.parent and not manifest.parent.is_symlink():
                locks.append(lock)
    return locks


def workspaces_using(store: Store, lock: Lock) -> list[Path]:
    """Those whose rc file names it, so that a plain `bazel` command there needs it."""
    folder = store.path_of(lock)
    return _configured_with(folder, [Path(f"{folder}.users")])


def prune(store: Store, *, everything: bool, dry_run: bool) -> list[Removal]:
    """Of the toolchains not in use, the superseded and the long idle; or `everything`."""
    current = {lock.digest for lock in all_locks()}
    removals, kept = [], []
    for lock in installed(store):
        folder = store.path_of(lock)
        is_current = lock.digest in current or lock.name == LIBRARIES
        is_wanted = is_current and not everything and not _is_idle(folder)
        with unclaimed(Path(f"{folder}.users")) as is_free:
            if is_wanted or not is_free or workspaces_using(store, lock) or _is_running(folder):
                kept.append(lock)
                continue
            removals.append(Removal(folder, size_on_disk(folder)))
            if not dry_run:
                Path(f"{folder}.files").unlink(missing_ok=True)
                _delete(folder)
    if store.toolchains_dir.is_dir():
        # Whoever installs, exports or imports has a claim on this.
        with unclaimed(store.downloads_claim) as is_free:
            for path in (*_leftovers(store, kept), *_old_rules(store)) if is_free else ():
                removals.append(Removal(path, size_on_disk(path)))
                if not dry_run:
                    _delete(path)
    return removals


def _delete(folder: Path) -> None:
    """Renamed first: what an interruption leaves is then a leftover, which nothing trusts."""
    if not _PARTIAL.fullmatch(folder.name):
        shutil.rmtree(doomed := Path(f"{folder}.partial"), ignore_errors=True)
        folder = folder.rename(doomed)
    shutil.rmtree(folder)


def _leftovers(store: Store, kept: list[Lock]) -> Iterator[Path]:
    """What killed runs left, and the archives of toolchains that are gone."""
    places = (store.toolchains_dir, store.downloads_dir, rules_dir_of(store.host.cache_dir))
    for path in (path for place in places for path in sorted(place.glob("*.partial"))):
        if _PARTIAL.fullmatch(path.name) and path.is_dir() and not path.is_symlink():
            yield path
    needed = {place_of(each, store.downloads_dir).parent for lock in kept for each in lock.archives}
    for folder in sorted(set(store.downloads_dir.glob("[0-9a-f]" * 12)) - needed):
        files = list(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []
        if files and all(f.is_file() and sha256_of(f).startswith(folder.name) for f in files):
            yield folder


def _old_rules(store: Store) -> Iterator[Path]:
    """The copies that other versions of this tool made, and that no workspace still uses."""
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


def _is_idle(folder: Path) -> bool:
    marks = filter(Path.exists, (folder / MANIFEST, Path(f"{folder}.users")))
    last_used = max((mark.stat().st_mtime for mark in marks), default=0)
    return time.time() - last_used > IDLE_DAYS * 24 * 3600


def _is_running(folder: Path) -> bool:
    """A Bazel server outlives the build that started it."""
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
