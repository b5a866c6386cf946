"""JAX's published releases: the commit of each, and its wheels for Linux on x86_64.

tools/update_jax_releases.py writes the file that lists them.
"""

import json
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store.locks import KEEP_WHOLE, LOCKS_DIR, RESTORE, Lock, PypiWheel, all_locks

RELEASES_FILE = LOCKS_DIR.parent / "jax-releases.json"


@dataclass(frozen=True)
class Release:
    version: Version
    commit: str
    wheels: tuple[PypiWheel, ...]


@cache
def releases() -> list[Release]:
    """Returns the releases, oldest first."""
    try:
        found = [
            Release(
                Version(version), entry["commit"], tuple(PypiWheel(*w) for w in entry["wheels"])
            )
            for version, entry in json.loads(RELEASES_FILE.read_bytes()).items()
        ]
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise RefusedError(f"Cannot read {RELEASES_FILE}: {error}.", RESTORE) from error
    return sorted(found, key=lambda release: release.version)


def lock_of(wheel: PypiWheel) -> Lock:
    """Returns the lock under which the store keeps a wheel, as `path_of(lock) / wheel.file`.

    Its name has the wheel's ABI, as in `jaxlib-cp312`, so each wheel's lock has its own title.
    """
    distribution, version, *_, abi, _ = wheel.file.split("-")
    name = f"{distribution.replace('_', '-')}-{abi}"
    return Lock(name, version, pypi=(replace(wheel, members=KEEP_WHOLE),))


def current_locks() -> list[Lock]:
    """Returns every lock that this version of the tool has: of toolchains, then of wheels."""
    return all_locks() + [lock_of(wheel) for release in releases() for wheel in release.wheels]
