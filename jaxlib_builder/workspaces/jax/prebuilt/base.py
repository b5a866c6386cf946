"""Finds the base wheels, which supply all that needs XLA, and the commit that they are from."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store import published
from jaxlib_builder.store.locks import Lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.system import git
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.targets.platform import LOCKED_PLATFORM
from jaxlib_builder.targets.python import Python
from jaxlib_builder.wheels.dist_info import BUILD_RECORD, dist_info_file
from jaxlib_builder.wheels.layout import WheelName
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.prebuilt.origins import Origin

_GIT_HASH = re.compile(rb"""^_git_hash\b[^=\n]*=\s*["']([0-9a-f]{7,40})["']""", re.MULTILINE)
_NAME_A_FOLDER = "name a folder with the wheels of a full build or a nightly: --prebuilt_xla=DIR."


@dataclass(frozen=True)
class Base:
    """A wheel to build over. With a `lock`, it is at `path` once the store has fetched it."""

    path: Path
    revision: str
    lock: Lock | None = None

    @property
    def name(self) -> WheelName:
        return WheelName.parse(self.path.name)

    @property
    def title(self) -> str:
        return f"{self.name.distribution} {self.name.version}"

    @property
    def sha256(self) -> str:
        return self.lock.pypi[0].sha256 if self.lock else sha256_of(self.path)


def published_bases(
    checkout: Checkout, distributions: Sequence[str], python: Python, store: Store
) -> list[Base]:
    """Returns the wheels of the newest release that the checkout descends from."""
    release = release_behind(checkout)
    wheels = {wheel.file: wheel for wheel in release.wheels}
    bases = []
    for distribution in distributions:
        wheel = wheels[_choose(list(wheels), distribution, python, f"JAX {release.version}")]
        lock = published.lock_of(wheel)
        bases.append(Base(store.path_of(lock) / wheel.file, release.commit, lock))
    return bases


def bases_in(
    folder: Path, checkout: Checkout, distributions: Sequence[str], python: Python, store: Store
) -> list[Base]:
    """Returns wheels from a folder, other than those that were themselves built over a base."""
    if not folder.is_dir():
        raise RefusedError(
            f"--prebuilt_xla names {folder}, which is not a folder.",
            "Name the folder that holds the wheels, or give the flag alone for the published ones.",
        )
    _refuse_unless_a_clone(checkout)
    found = sorted(folder.glob("jax*.whl"))
    files, place = [path.name for path in found if _is_a_full_build(path)], str(folder)
    if len(files) < len(found):
        place += ", apart from wheels that were themselves built over a base,"
    paths = [folder / _choose(files, each, python, place) for each in distributions]
    cache_dir = store.host.cache_dir
    first, *others = bases = [Base(p, _revision_of(p, checkout, cache_dir)) for p in paths]
    for other in others:
        if (other.revision, other.name.version) != (first.revision, first.name.version):
            raise RefusedError(
                f"In {folder}, {first.title} is from commit {first.revision[:9]}, "
                f"and {other.title} from {other.revision[:9]}.",
                "Take both from one build.",
            )
    return bases


def release_behind(checkout: Checkout) -> published.Release:
    """Returns the newest release in the checkout's history."""
    _refuse_unless_a_clone(checkout)
    releases = published.releases()
    for release in reversed(releases):
        could_be_behind = not checkout.version or release.version <= checkout.version
        if could_be_behind and git.is_ancestor(checkout.root, release.commit):
            return release
    raise RefusedError(
        f"This clone's history holds no release of JAX from {releases[0].version} to "
        f"{releases[-1].version}, whose published wheels --prebuilt_xla knows.",
        f"If it is shallow, run `git fetch --unshallow`. Otherwise {_NAME_A_FOLDER}",
    )


def _refuse_unless_a_clone(checkout: Checkout) -> None:
    if not git.revision_of(checkout.root):
        raise RefusedError(
            f"--prebuilt_xla compares {checkout.root} with a commit, and it is no git clone.",
            "Work in a clone of JAX, with git on PATH.",
        )


def _choose(files: Sequence[str], distribution: str, python: Python, place: str) -> str:
    """Returns the one wheel of a distribution that is for this Python and platform."""
    names = {file: WheelName.parse(file) for file in files}
    namesakes = [file for file, name in names.items() if name.distribution == distribution]
    fitting = [file for file in namesakes if _fits(names[file], python)]
    if len(fitting) > 1:
        raise RefusedError(
            f"{place} has more than one base to choose from: {', '.join(fitting)}.",
            "Put the one that you want in a folder of its own.",
        )
    if not fitting:
        plugins = [file for file in files if "plugin" in file and "plugin" in distribution]
        others = ", ".join(namesakes or plugins)
        raise RefusedError(
            f"{place} has no {distribution} wheel for Python {python} on {LOCKED_PLATFORM}"
            f"{f', only {others}' if others else ''}.",
            f"Check --python_version and --cuda_major_version, or {_NAME_A_FOLDER}",
        )
    return fitting[0]


def _fits(name: WheelName, python: Python) -> bool:
    abi = f"cp{python.number.replace('.', '')}{'t' * python.is_free_threaded}"
    platform = re.compile(rf"(many)?linux\w*_{LOCKED_PLATFORM.machine}")
    return any(tag.abi == abi and platform.fullmatch(tag.platform) for tag in name.tags)


def _is_a_full_build(wheel: Path) -> bool:
    try:
        WheelName.parse(wheel.name)
        return dist_info_file(wheel, BUILD_RECORD) is None
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise _unreadable(wheel, error) from error


def _revision_of(wheel: Path, checkout: Checkout, cache_dir: Path) -> str:
    """Returns the commit that a wheel is from, as this tool noted it or as the wheel says."""
    sha256 = sha256_of(wheel)
    origin = Origin.recalled(sha256, cache_dir) or Origin(None, [])
    if origin.departures:
        raise RefusedError(
            f"{wheel} is of no commit: it was built with {', '.join(origin.departures[:5])} "
            "in place of the committed sources.",
            "Commit any edits, and build the base again with the pinned XLA.",
        )
    if not (commit := origin.commit or _stamped_commit(wheel) or _published_commit(sha256)):
        raise RefusedError(
            f"{wheel} does not say which commit it was built from, so nothing shows that it fits "
            "this checkout.",
            "Use a published wheel, a nightly, one of `jaxlib-builder release`, or one that "
            "`jaxlib-builder build` made with this cache folder.",
        )
    if not (revision := git.resolve(checkout.root, commit)):
        raise RefusedError(
            f"{wheel} was built from commit {commit}, which this checkout does not have.",
            f"Run `git fetch origin {commit}` in {checkout.root}, or name another base.",
        )
    return revision


def _stamped_commit(wheel: Path) -> str | None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            stamped = _GIT_HASH.search(archive.read(f"{wheel.name.partition('-')[0]}/version.py"))
    except (KeyError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise _unreadable(wheel, error) from error
    return stamped[1].decode() if stamped else None


def _published_commit(sha256: str) -> str | None:
    releases = published.releases()
    return next((r.commit for r in releases for each in r.wheels if each.sha256 == sha256), None)


def _unreadable(wheel: Path, error: Exception) -> RefusedError:
    return RefusedError(
        f"Cannot read {wheel} as one of JAX's wheels: {error}.", "Replace it, or move it away."
    )
