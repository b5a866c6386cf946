"""The per-user toolchain store.

A toolchain's folder is named after its lock and appears in one rename, so a folder that exists
is complete. Archives are unpacked verbatim: every store holds the same bytes, wherever it is,
and so gives Bazel the same cache keys.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.events import Emit, StepAdvanced, step
from jaxlib_builder.files import locked
from jaxlib_builder.provision.downloads import Downloads
from jaxlib_builder.provision.locks import Lock
from jaxlib_builder.settings.host import Host

# The repository rules read the toolchain's version from this copy of its lock.
_MANIFEST = "toolchain.json"


@dataclass(frozen=True)
class Store:
    host: Host

    def path_of(self, lock: Lock) -> Path:
        return self.host.cache_dir / "toolchains" / f"{lock.name}-{lock.version}-{lock.digest}"

    def has(self, lock: Lock) -> bool:
        return (self.path_of(lock) / _MANIFEST).is_file()

    def ensure(self, lock: Lock, emit: Emit) -> Path:
        folder = self.path_of(lock)
        if not self.has(lock):
            with locked(Path(f"{folder}.lock"), f"another run to install {lock.title}", emit):
                if not self.has(lock):
                    with step(f"Fetching {lock.title}", emit):
                        self._install(lock, folder, emit)
        return folder

    def _install(self, lock: Lock, folder: Path, emit: Emit) -> None:
        from jaxlib_builder.provision import conda, pypi

        scratch = Path(f"{folder}.partial")
        tree = scratch / "tree"
        # What a killed run left behind, and a folder that has lost its manifest.
        for leftover in (scratch, folder):
            shutil.rmtree(leftover, ignore_errors=True)
        tree.mkdir(parents=True)
        try:
            downloads = Downloads(self.host.cache_dir / "downloads", scratch, lock.archives, emit)
            conda.download(downloads.missing(lock.conda), downloads, self.host.conda_mirror)
            pypi.download(downloads.missing(lock.pypi), downloads, emit)
            emit(StepAdvanced(downloads.total, downloads.total, "bytes", "unpacking"))
            for package in lock.conda:
                conda.unpack(downloads.path_of(package), tree)
            for wheel in lock.pypi:
                pypi.unpack(downloads.path_of(wheel), wheel.members, tree / "site-packages")
            for link, pattern in lock.links.items():
                (target,) = tree.glob(pattern)
                (tree / link).symlink_to(target.relative_to(tree))
            for name, text in lock.files.items():
                (tree / name).unlink(missing_ok=True)
                (tree / name).write_text(text)
            (tree / _MANIFEST).write_text(lock.to_json())
            tree.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
