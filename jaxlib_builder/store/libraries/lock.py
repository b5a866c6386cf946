"""`jaxlib-builder.lock`: the packages that a project's version ranges were solved into."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store.locks import CondaPackage
from jaxlib_builder.system.files import atomic_write

LOCK_FILE = "jaxlib-builder.lock"
UPDATE = f"Run `jaxlib-builder requirements_update`, and commit {LOCK_FILE}."

_SCHEMA = 1
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class LibraryLock:
    """The locked packages, and the `ranges` that they were solved from."""

    ranges: Mapping[str, str]
    packages: tuple[CondaPackage, ...]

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
            packages = tuple(CondaPackage(**entry) for entry in document["packages"])
            return cls(dict(document["libraries"]), packages)
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise RefusedError(f"Cannot read {path}: {error}.", UPDATE) from error

    def write(self, workspace: Path) -> None:
        packages = list(map(asdict, self.packages))
        document = {"schema": _SCHEMA, "libraries": self.ranges, "packages": packages}
        with atomic_write(workspace / LOCK_FILE) as file:
            file.write(json.dumps(document, indent=1).encode() + b"\n")
