"""The libraries that a kernel project links: its own from conda-forge, and those that we supply."""

from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project import KernelProject
from jaxlib_builder.store.libraries.lock import LOCK_FILE, UPDATE, LibraryLock
from jaxlib_builder.store.libraries.repository import LibraryRepository
from jaxlib_builder.store.locks import Lock, find_lock, libraries_lock
from jaxlib_builder.workspaces.kernels.setup import Setup


def set_up_supplied(setup: Setup, state_dir: Path) -> None:
    if "pybind11" in setup.named_libraries:
        setup.use(find_lock("pybind11"))
    if "openmp" in setup.named_libraries:
        _show_to_bazel(setup, find_lock("openmp"), ("llvm-openmp",), state_dir)


def set_up_libraries(setup: Setup, project: KernelProject, state_dir: Path, offline: bool) -> None:
    """Leaves the ranges in `setup.unlocked_libraries` if they have yet to be solved."""
    if not (ranges := project.manifest.libraries):
        return
    lock = LibraryLock.read(project.root)
    if lock and lock.ranges == ranges:
        _show_to_bazel(setup, libraries_lock(lock.packages), tuple(ranges), state_dir)
        return
    fault = f"{LOCK_FILE} {'was made for other version ranges' if lock else 'is missing'}"
    if offline:
        raise RefusedError(f"{fault}, and --offline is set.", UPDATE)
    setup.unlocked_libraries = ranges
    setup.notes.append(f"{fault}, so a build first solves {', '.join(ranges)} and writes it.")


def _show_to_bazel(setup: Setup, lock: Lock, public: tuple[str, ...], state_dir: Path) -> None:
    locks = (lock, find_lock("clang"), find_lock("patchelf"))
    for each in locks:
        setup.use(each)
    folders = map(setup.store.path_of, locks)
    repository = LibraryRepository.within(state_dir / "linked" / lock.name, public, *folders)
    setup.use_staged(f"KERNEL_{lock.name.upper()}_ROOT", repository)
