"""Keeps the archives that passed their sha256 check, which toolchains share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, StepAdvanced
from jaxlib_builder.store.locks import Archive
from jaxlib_builder.system.files import sha256_of

A = TypeVar("A", bound=Archive)

_CHECK_THE_MIRROR = "Check your mirror or proxy, then try again."


def archive_path(archive: Archive, folder: Path) -> Path:
    return folder.joinpath(archive.sha256[:12], archive.file)


def no_space(what: str, folder: Path) -> BuilderError:
    return BuilderError(
        f"There is no space for {what} in {folder}: its disk or quota is full.",
        "Free some space, as with `jaxlib-builder toolchains prune`, "
        "or set JAXLIB_BUILDER_CACHE_DIR to a folder that has it.",
    )


class Downloads:
    """One toolchain's archives: fetched into `scratch`, then checked and moved into `folder`."""

    def __init__(
        self, folder: Path, scratch: Path, archives: Iterable[Archive], emit: Emit
    ) -> None:
        self.scratch = scratch
        self._folder = folder
        self._emit = emit
        self._received = {archive: 0 for archive in archives if not self._is_intact(archive)}
        self.total = sum(archive.size for archive in self._received)

    def path_of(self, archive: Archive) -> Path:
        return archive_path(archive, self._folder)

    def missing(self, archives: Iterable[A]) -> list[A]:
        return [archive for archive in archives if archive in self._received]

    def report(self, archive: Archive, received: int) -> None:
        if archive in self._received:
            self._received[archive] = received
            self._emit(StepAdvanced(sum(self._received.values()), self.total, "bytes"))

    def verify_and_keep(self, archive: Archive, advice: str = _CHECK_THE_MIRROR) -> None:
        """Moves a finished download out of `scratch`, if it is the file that the lock names."""
        download = self.scratch / archive.file
        if (found := sha256_of(download)) != archive.sha256:
            raise BuilderError(
                f"{archive.file} has sha256 {found}, but its lock says {archive.sha256}.",
                f"Nothing was installed. {advice}",
            )
        self.path_of(archive).parent.mkdir(parents=True, exist_ok=True)
        download.replace(self.path_of(archive))
        self.report(archive, archive.size)

    def _is_intact(self, archive: Archive) -> bool:
        path = self.path_of(archive)
        return path.is_file() and sha256_of(path) == archive.sha256
