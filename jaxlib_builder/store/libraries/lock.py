"""`jaxlib-builder.lock`: the packages that a project's version ranges were solved into."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store.locks import CondaPackage
from jaxlib_builder.system.files import atomic_write
from jaxlib_builder.targets.platform import LINUX_X86_64, Platform

LOCK_FILE = "jaxlib-builder.lock"
UPDATE = f"Run `jaxlib-builder requirements_update`, and commit {LOCK_FILE}."

_SCHEMA = 1
_MAX_BYTES = 1 << 20
# The file has this platform's packages under "packages", and those of the others under "platforms".
_FIRST = LINUX_X86_64.conda_subdir


def advice_to_lock(target: Platform | None) -> str:
    """Says how to get a lock that serves `target`, which is None for this machine."""
    if target is None or target == LINUX_X86_64:
        return UPDATE
    command = f"jaxlib-builder toolchains fetch --target_cpu={target.machine}"
    return f"Run `{command}`, and commit {LOCK_FILE}."


@dataclass(frozen=True)
class LibraryLock:
    """The `ranges` that were solved, and the packages of each platform by its conda subdir."""

    ranges: Mapping[str, str]
    platforms: Mapping[str, tuple[CondaPackage, ...]]

    @property
    def packages(self) -> tuple[CondaPackage, ...]:
        """The packages for x86_64, which every lock has."""
        return self.platforms[_FIRST]

    @classmethod
    def read(cls, workspace: Path) -> Self | None:
        """Reads a workspace's lock. Returns None if it has none."""
        path = workspace / LOCK_FILE
        if not path.exists():
            return None
        try:
            if path.stat().st_size > _MAX_BYTES:
                raise ValueError("it is larger than 1 MiB")
            document = json.loads(path.read_bytes())
            if (schema := document["schema"]) != _SCHEMA:
                raise ValueError(f"its format is version {schema}, and this tool reads {_SCHEMA}")
            listed = {**document.get("platforms", {}), _FIRST: document["packages"]}
            platforms = {
                subdir: tuple(CondaPackage(**entry) for entry in entries)
                for subdir, entries in listed.items()
            }
            return cls(dict(document["libraries"]), platforms)
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise RefusedError(f"Cannot read {path}: {error}.", UPDATE) from error

    def write(self, workspace: Path) -> None:
        listed = {name: list(map(asdict, self.platforms[name])) for name in sorted(self.platforms)}
        document = {"schema": _SCHEMA, "libraries": self.ranges, "packages": listed.pop(_FIRST)}
        if listed:
            document["platforms"] = listed
        with atomic_write(workspace / LOCK_FILE) as file:
            file.write(json.dumps(document, indent=1).encode() + b"\n")
