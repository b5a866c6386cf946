"""Lock files: the exact archives that make up each toolchain. They name no host."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.rules import HOME

_SCHEMA = 1
_RESTORE = "Restore it from version control, or reinstall jaxlib-builder."
LOCKS_DIR = HOME / "toolchains" / "locks" / "linux-64"
OLDEST_GLIBC = "2.28"
# The name of a lock that a project has made, which is in no list of this tool's.
LIBRARIES = "libraries"
# Where the default is not the newest.
_DEFAULT_VERSIONS = {"bazel": "7.7.1", "cuda": "12.9"}


@dataclass(frozen=True)
class Archive:
    file: str
    sha256: str
    size: int

    def __post_init__(self) -> None:
        """Both become parts of a path, and a lock may come from anywhere."""
        is_sound = re.fullmatch(r"\w[\w.!+-]*", self.file) and isinstance(self.size, int)
        if not (is_sound and re.fullmatch("[0-9a-f]{64}", self.sha256)):
            raise ValueError(f"its entry for {self.file!r} is malformed")


@dataclass(frozen=True)
class CondaPackage(Archive):
    channel: str
    subdir: str

    @property
    def name(self) -> str:
        return self.file.rsplit("-", 2)[0]


@dataclass(frozen=True)
class PypiWheel(Archive):
    members: str = "*"


@dataclass(frozen=True)
class Lock:
    name: str
    version: str
    conda: tuple[CondaPackage, ...] = ()
    pypi: tuple[PypiWheel, ...] = ()
    # Stable names for folders whose own names are only known once unpacked: link -> glob.
    links: Mapping[str, str] = field(default_factory=dict)
    # Files to write over those whose packages expect an installer to edit them: path -> text.
    files: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Lock":
        try:
            return _parse(path.read_bytes())
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise RefusedError(f"Cannot read the lock file {path}: {error}.", _RESTORE) from error

    @property
    def title(self) -> str:
        return self.name if self.name == LIBRARIES else f"{self.name} {self.version}"

    @property
    def archives(self) -> tuple[Archive, ...]:
        return (*self.conda, *self.pypi)

    @property
    def download_size(self) -> int:
        return sum(archive.size for archive in self.archives)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:12]

    def to_json(self) -> str:
        document = {"schema": _SCHEMA, **asdict(self)}
        if not self.files:
            del document["files"]  # Locks from before this key keep their digests.
        return json.dumps(document, indent=1) + "\n"


@cache  # Each plan of a matrix reads the same locks, and takes their digests.
def _parse(content: bytes) -> Lock:
    document = json.loads(content)
    if (schema := document.pop("schema")) != _SCHEMA:
        raise ValueError(f"its format is version {schema}, and this tool reads {_SCHEMA}")
    conda = tuple(CondaPackage(**entry) for entry in document.pop("conda"))
    pypi = tuple(PypiWheel(**entry) for entry in document.pop("pypi"))
    return Lock(conda=conda, pypi=pypi, **document)


def libraries_lock(packages: tuple[CondaPackage, ...]) -> Lock:
    """What the store fetches, keeps and exports for a project's libraries."""
    return Lock(LIBRARIES, "1", packages)


def obstacle_to_locks(host: Host) -> str | None:
    """Why the locked toolchains cannot run on `host`, as a sentence."""
    if (host.system, host.machine) != ("Linux", "x86_64"):
        found = f"{host.system} {host.machine}"
    elif host.glibc_version is None:
        found = "no glibc"
    elif Version(host.glibc_version) < Version(OLDEST_GLIBC):
        found = f"glibc {host.glibc_version}"
    else:
        return None
    return f"The toolchains need Linux x86_64 with glibc {OLDEST_GLIBC} or later; found {found}."


def locked_versions(name: str) -> list[str]:
    """The versions of a toolchain that have a lock file, oldest first."""
    paths = LOCKS_DIR.glob(f"{name}-[0-9]*.json")
    return sorted((path.stem.removeprefix(f"{name}-") for path in paths), key=Version)


def all_locks() -> list[Lock]:
    locks = map(Lock.read, LOCKS_DIR.glob("*.json"))
    return sorted(locks, key=lambda lock: (lock.name, Version(lock.version)))


def find_lock(name: str, version: str | None = None, advice: str = _RESTORE) -> Lock:
    """The lock for `version`, or for the default version when none is given."""
    version = _DEFAULT_VERSIONS.get(name) if version is None else version
    versions = locked_versions(name)
    if not versions:
        raise RefusedError(f"{LOCKS_DIR} has no lock file for {name}.", _RESTORE)
    if version is not None and version not in versions:
        raise RefusedError(
            f"There is no lock file for {name} {version!r}, only for {', '.join(versions)}.", advice
        )
    return Lock.read(LOCKS_DIR / f"{name}-{version or versions[-1]}.json")
