"""The per-user toolchain store.

A toolchain's folder is named after its lock and appears in one rename, so it is never half
installed. Archives are unpacked unchanged: every store holds the same bytes, wherever it is,
and so gives Bazel the same cache keys. Beside each folder are files with these suffixes:

    .lock     locked while the toolchain is being installed
    .partial  the folder in which it is unpacked
    .files    its inventory
    .users    the workspaces that have used it, one a line; each running build has a shared lock
"""

import errno
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from jaxlib_builder.bazel.startup import discard_unfinished_class_archive, postdate_install_base
from jaxlib_builder.errors import BuilderError, InterruptedRunError, RefusedError
from jaxlib_builder.events import Emit, Event, Notice, StepAdvanced, StepFinished, StepStarted, step
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.downloads import Downloads, archive_path, no_space
from jaxlib_builder.store.inventory import first_damaged, write_inventory
from jaxlib_builder.store.locks import Lock
from jaxlib_builder.system.files import locked, scratch_folder

# The repository rules read the toolchain's version from this copy of its lock.
MANIFEST = "toolchain.json"
PACKAGE_RECORDS = "conda-meta"
FETCH_FIRST = (
    "With a network, run `jaxlib-builder toolchains fetch` with this build's flags; "
    "or bring a bundle with `toolchains export` and `toolchains import`."
)


@dataclass(frozen=True)
class Store:
    host: Host
    offline: bool = False

    @property
    def toolchains_dir(self) -> Path:
        return self.host.cache_dir / "toolchains"

    @property
    def downloads_dir(self) -> Path:
        return self.host.cache_dir / "downloads"

    @property
    def downloads_lock_file(self) -> Path:
        return self.host.cache_dir / "downloads.lock"

    def path_of(self, lock: Lock) -> Path:
        return self.toolchains_dir / f"{lock.name}-{lock.version}-{lock.digest}"

    def users_file(self, lock: Lock) -> Path:
        return Path(f"{self.path_of(lock)}.users")

    def has(self, lock: Lock) -> bool:
        return (self.path_of(lock) / MANIFEST).is_file()

    def damage_to(self, lock: Lock, *, thorough: bool = False) -> str | None:
        """Names a missing or resized file. Unless `thorough`, only vital files are checked."""
        folder = self.path_of(lock)
        return first_damaged(folder, Path(f"{folder}.files"), thorough=thorough)

    def is_ready(self, lock: Lock, *, thorough: bool = False) -> bool:
        return self.has(lock) and not self.damage_to(lock, thorough=thorough)

    def left_to_download(self, lock: Lock) -> int:
        """Returns the bytes still to fetch, without checking the archives that are present."""
        if self.is_ready(lock):
            return 0
        folder = self.downloads_dir
        return sum(each.size for each in lock.archives if not archive_path(each, folder).is_file())

    def ensure(
        self, lock: Lock, emit: Emit, *, thorough: bool = False, along_with: Sequence[Lock] = ()
    ) -> Path:
        """Installs a toolchain unless it is ready, and returns its folder.

        If several of `along_with` are missing, it first installs those, all at once.
        """
        folder = self.path_of(lock)
        if not self.has(lock) and len(missing := [x for x in along_with if not self.has(x)]) > 1:
            self._install_together(missing, emit)
        if not self.is_ready(lock, thorough=thorough):
            with self.locked_scratch(lock, emit) as scratch:
                if self.has(lock) and (name := self.damage_to(lock, thorough=thorough)):
                    emit(Notice(f"{folder / name} is damaged; reinstalling.", is_warning=True))
                    (folder / MANIFEST).unlink()
                if not self.has(lock):
                    verb = "Fetching" if self.left_to_download(lock) else "Unpacking"
                    with step(f"{verb} {lock.title}", emit):
                        self._install(lock, scratch, emit)
        postdate_install_base(folder)
        discard_unfinished_class_archive(folder)
        return folder

    @contextmanager
    def using(self, locks: Iterable[Lock], workspace: Path, emit: Emit) -> Iterator[None]:
        """Installs toolchains and keeps them from being pruned while the block runs.

        If the block fails and one of them is damaged, the error says so.
        """
        needed = list({self.path_of(lock): lock for lock in locks}.values())
        with ExitStack() as held:
            for lock in needed:
                users = held.enter_context(shared_lock(self.users_file(lock)))
                with suppress(OSError):  # On a full disk, `ensure` gives the better message.
                    if os.fsencode(workspace) not in users.read().splitlines():
                        users.write(os.fsencode(workspace) + b"\n")
                    os.utime(users.fileno())
            for lock in needed:
                self.ensure(lock, emit, along_with=needed)
            try:
                yield
            except BuilderError as error:
                if not isinstance(error, InterruptedRunError):
                    self._raise_if_damaged(needed, error)
                raise

    @contextmanager
    def locked_scratch(self, lock: Lock, emit: Emit) -> Iterator[Path]:
        """Keeps other runs from installing a toolchain, and yields an empty folder beside it."""
        folder = self.path_of(lock)
        with (
            locked(Path(f"{folder}.lock"), f"another run to install {lock.title}", emit),
            shared_lock(self.downloads_lock_file),
        ):
            try:
                with scratch_folder(Path(f"{folder}.partial")) as scratch:
                    yield scratch
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise no_space(lock.title, self.host.cache_dir) from error
                raise

    def download(self, lock: Lock, scratch: Path, emit: Emit) -> Downloads:
        """Makes sure that the store has each archive of `lock`, intact."""
        from jaxlib_builder.store import conda, pypi

        downloads = Downloads(self.downloads_dir, scratch, lock.archives, emit)
        if self.offline and downloads.total:
            raise RefusedError(f"{lock.title} is missing, and --offline is set.", FETCH_FIRST)
        if downloads.total > shutil.disk_usage(scratch).free:
            raise no_space(lock.title, self.host.cache_dir)
        conda.download(downloads.missing(lock.conda), downloads, self.host.conda_mirror, emit)
        pypi.download(downloads.missing(lock.pypi), downloads, emit)
        return downloads

    def _install_together(self, locks: Sequence[Lock], emit: Emit) -> None:
        from jaxlib_builder.store.workers import install_side_by_side

        def within_step(event: Event) -> None:
            if not isinstance(event, StepStarted | StepFinished):
                emit(event)

        verb = "Fetching" if any(map(self.left_to_download, locks)) else "Unpacking"
        with step(f"{verb} {len(locks)} toolchains", emit):
            # What several toolchains share comes first, or each worker would download it.
            uses = Counter(package for lock in locks for package in lock.conda)
            for lock in locks:
                if shared := tuple(each for each in lock.conda if uses.pop(each, 0) > 1):
                    with self.locked_scratch(lock, emit) as scratch:
                        self.download(replace(lock, conda=shared, pypi=()), scratch, emit)
            install_side_by_side(self, locks, emit)
            for lock in locks:
                self.ensure(lock, within_step)

    def _install(self, lock: Lock, scratch: Path, emit: Emit) -> None:
        from jaxlib_builder.store import conda, pypi

        folder, tree = self.path_of(lock), scratch / "tree"
        downloads = self.download(lock, scratch, emit)
        emit(StepAdvanced(downloads.total, downloads.total, "bytes", "unpacking"))
        shutil.rmtree(folder, ignore_errors=True)  # It may exist without its manifest.
        tree.mkdir()
        for package in lock.conda:
            conda.unpack(downloads.path_of(package), tree, tree / PACKAGE_RECORDS / package.name)
        for wheel in lock.pypi:
            pypi.unpack(downloads.path_of(wheel), wheel.members, tree)
        for link, pattern in lock.links.items():
            (target,) = tree.glob(pattern)
            (tree / link).symlink_to(target.relative_to(tree))
        for name, text in lock.files.items():
            (tree / name).unlink(missing_ok=True)
            (tree / name).write_text(text)
        (tree / MANIFEST).write_text(lock.to_json())
        write_inventory(tree, Path(f"{folder}.files"))
        tree.rename(folder)

    def _raise_if_damaged(self, locks: Iterable[Lock], error: BuilderError) -> None:
        for lock in locks:
            if name := self.damage_to(lock, thorough=True):
                (self.path_of(lock) / MANIFEST).unlink(missing_ok=True)
                raise BuilderError(
                    f"The build failed, and {self.path_of(lock) / name} is damaged.",
                    f"Run the command again, which reinstalls {lock.title}.",
                    details=error.details,
                    log=error.log,
                ) from error


@contextmanager
def shared_lock(path: Path) -> Iterator[BinaryIO]:
    """Holds a shared lock on a file, and yields the file open for reading and appending.

    Every version of this tool shares one store, so this must stay `flock`. filelock's
    ReadWriteLock is an SQLite database: it neither sees these locks nor opens these files.
    """
    import fcntl

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_SH)
        file.seek(0)
        yield file


@contextmanager
def try_exclusive_lock(path: Path) -> Iterator[bool]:
    """Yields whether nobody has locked a file, and if so locks it. It never creates the file."""
    import fcntl

    if not path.exists():
        yield True
        return
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except OSError:
            is_free = False
        yield is_free
