"""Lock files: the exact archives that make up each toolchain. They name no host."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from packaging.version import Version

from jaxlib_builder.errors import RefusedError

_SCHEMA = 1
_RESTORE = "Restore it from version control, or reinstall jaxlib-builder."
_PACKAGE = Path(__file__).parent.parent
# Installed, the locks are inside the package; in a checkout they are beside it.
_HOME = _PACKAGE if (_PACKAGE / "toolchains").is_dir() else _PACKAGE.parent
LOCKS_DIR = _HOME / "toolchains" / "locks" / "linux-64"


@dataclass(frozen=True)
class Archive:
    file: str
    sha256: str
    size: int


@dataclass(frozen=True)
class CondaPackage(Archive):
    channel: str
    subdir: str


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

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = json.loads(path.read_bytes())
            if (schema := document.pop("schema")) != _SCHEMA:
                raise ValueError(f"its format is version {schema}, and this tool reads {_SCHEMA}")
            conda = tuple(CondaPackage(**entry) for entry in document.pop("conda"))
            pypi = tuple(PypiWheel(**entry) for entry in document.pop("pypi"))
            return cls(conda=conda, pypi=pypi, **document)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise RefusedError(f"Cannot read the lock file {path}: {error}.", _RESTORE) from error

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def archives(self) -> tuple[Archive, ...]:
        return (*self.conda, *self.pypi)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:12]

    def to_json(self) -> str:
        return json.dumps({"schema": _SCHEMA, **asdict(self)}, indent=1) + "\n"


def locked_versions(name: str) -> list[str]:
    """The versions of a toolchain that have a lock file, oldest first."""
    paths = LOCKS_DIR.glob(f"{name}-[0-9]*.json")
    return sorted((path.stem.removeprefix(f"{name}-") for path in paths), key=Version)


def find_lock(name: str, version: str | None = None, advice: str = _RESTORE) -> Lock:
    """The lock for `version`, or for the newest version when none is given."""
    versions = locked_versions(name)
    if not versions:
        raise RefusedError(f"{LOCKS_DIR} has no lock file for {name}.", _RESTORE)
    if version is not None and version not in versions:
        raise RefusedError(
            f"There is no lock file for {name} {version!r}, only for {', '.join(versions)}.", advice
        )
    return Lock.read(LOCKS_DIR / f"{name}-{version or versions[-1]}.json")
