"""Lock files: the exact archives that make up each toolchain. They name no host."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path

from packaging.version import Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.rules import HOME
from jaxlib_builder.targets.platform import (
    KERNEL_PLATFORMS,
    LINUX_X86_64,
    LOCKED_PLATFORM,
    Platform,
)

_SCHEMA = 1
RESTORE = "Restore it from version control, or reinstall jaxlib-builder."
LOCKS_DIR = HOME / "toolchains" / "locks" / LOCKED_PLATFORM.conda_subdir
OLDEST_GLIBC = "2.28"
# The name of every lock that holds a project's libraries rather than a toolchain.
LIBRARIES = "libraries"
# The `members` of a wheel that is not unpacked: the store keeps the file itself.
KEEP_WHOLE = ""
# The toolchains that run in every build of a kernel workspace.
_PROGRAMS = ("bazel", "clang", "packer")


@dataclass(frozen=True)
class Archive:
    file: str
    sha256: str
    size: int

    def __post_init__(self) -> None:
        # `file` and `sha256` become parts of a path, and a lock may come from anywhere.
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

    @property
    def version(self) -> str:
        return self.file.rsplit("-", 2)[1]


@dataclass(frozen=True)
class PypiWheel(Archive):
    """A wheel or an sdist from the package index. `members` has the patterns of what to unpack."""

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
    # The platform of its packages, as conda names it.
    subdir: str = LINUX_X86_64.conda_subdir

    @staticmethod
    def read(path: Path) -> "Lock":
        try:
            return parse_lock(path.read_bytes())
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise RefusedError(f"Cannot read the lock file {path}: {error}.", RESTORE) from error

    @property
    def full_name(self) -> str:
        """The name that tells it from the same toolchain of another platform."""
        return self.name if self.subdir == Lock.subdir else f"{self.subdir}/{self.name}"

    @property
    def title(self) -> str:
        return self.full_name if self.name == LIBRARIES else f"{self.full_name} {self.version}"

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
        # Written with their defaults, these keys would change the digests of existing locks.
        if not self.files:
            del document["files"]
        if self.subdir == Lock.subdir:
            del document["subdir"]
        return json.dumps(document, indent=1) + "\n"


@cache  # Each plan of a matrix reads the same locks, and takes their digests.
def parse_lock(content: bytes) -> Lock:
    document = json.loads(content)
    if (schema := document.pop("schema")) != _SCHEMA:
        raise ValueError(f"its format is version {schema}, and this tool reads {_SCHEMA}")
    conda = tuple(CondaPackage(**entry) for entry in document.pop("conda"))
    pypi = tuple(PypiWheel(**entry) for entry in document.pop("pypi"))
    return Lock(conda=conda, pypi=pypi, **document)


def libraries_lock(packages: tuple[CondaPackage, ...]) -> Lock:
    """Returns the lock under which the store keeps a project's libraries."""
    return Lock(LIBRARIES, "1", packages)


def host_platform(host: Host) -> Platform:
    """Returns the platform whose programs a plan uses: the host's, if it has locks of all of them.

    Any other machine plans as x86_64, so that it can still show a plan or export a bundle.
    """
    platform = host.platform
    if platform is None or platform not in KERNEL_PLATFORMS or _unlocked(_PROGRAMS, platform):
        return LOCKED_PLATFORM
    return platform


def obstacle_to_locks(host: Host, names: Sequence[str] = _PROGRAMS) -> str | None:
    """Returns a sentence on why the toolchains in `names` cannot run on `host`, if they cannot."""
    platform = host.platform
    if platform is None or platform not in KERNEL_PLATFORMS:
        found = f"{host.system} {host.machine}"
    elif host.glibc_version is None:
        found = "no glibc"
    elif Version(host.glibc_version) < Version(OLDEST_GLIBC):
        found = f"glibc {host.glibc_version}"
    elif platform != LOCKED_PLATFORM and (missing := _unlocked(names, platform)):
        return f"There is no lock of {' or '.join(missing)} for a {platform} machine."
    else:
        return None
    needed = f"{LOCKED_PLATFORM} with glibc {OLDEST_GLIBC} or later"
    return f"The toolchains need {needed}; found {found}."


def _unlocked(names: Sequence[str], platform: Platform) -> list[str]:
    return [name for name in names if not locked_versions(name, platform)]


def locks_dir_of(platform: Platform) -> Path:
    """Returns the folder with the locks of a platform's packages, for a host or for a target."""
    return LOCKS_DIR if platform == LOCKED_PLATFORM else LOCKS_DIR.parent / platform.conda_subdir


def locked_versions(name: str, platform: Platform = LOCKED_PLATFORM) -> list[str]:
    """Returns the versions of a toolchain that have a lock file, oldest first."""
    paths = locks_dir_of(platform).glob(f"{name}-[0-9]*.json")
    return sorted((path.stem.removeprefix(f"{name}-") for path in paths), key=Version)


def all_locks() -> list[Lock]:
    paths = (path for each in KERNEL_PLATFORMS for path in locks_dir_of(each).glob("*.json"))
    return sorted(map(Lock.read, paths), key=lambda lock: (lock.full_name, Version(lock.version)))


def find_lock(
    name: str,
    version: str | None = None,
    advice: str = RESTORE,
    platform: Platform = LOCKED_PLATFORM,
) -> Lock:
    """Returns the lock of a toolchain: that of `version`, or else the newest."""
    folder, versions = locks_dir_of(platform), locked_versions(name, platform)
    where = "" if platform == LOCKED_PLATFORM else f" on {platform}"
    if where and not versions:
        raise RefusedError(
            f"There is no lock of {name} for {platform}.",
            f"Do without it, or build on and for {LOCKED_PLATFORM}.",
        )
    if not versions:
        raise RefusedError(f"{folder} has no lock file for {name}.", RESTORE)
    if version is not None and version not in versions:
        raise RefusedError(
            f"There is no lock file for {name} {version!r}{where}, only for {', '.join(versions)}.",
            advice,
        )
    return Lock.read(folder / f"{name}-{version or versions[-1]}.json")
