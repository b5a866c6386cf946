"""Gives a build one library that is installed under /usr, and nothing else from there.

JAX's rules put a library's whole `include` folder on the search path. With /usr/include, the
machine's C headers would then hide those of the compiler's own sysroot.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.system.files import scratch_folder

SYSTEM_PREFIX = Path("/usr")
LIBRARIES = {"LOCAL_CUDNN_PATH": "cudnn", "LOCAL_NCCL_PATH": "nccl"}


@dataclass(frozen=True)
class StagedLibrary:
    """A folder of links to a library's files, named after them so that Bazel sees an upgrade."""

    folder: Path
    links: Mapping[str, Path]

    @classmethod
    def find(cls, name: str, machine: str, parent: Path) -> Self | None:
        triple = f"{machine}-linux-gnu"
        places = {
            "include": (f"include/{triple}/{name}*", f"include/{name}*"),
            "lib": tuple(f"{lib}/lib{name}*" for lib in ("lib", "lib64", f"lib/{triple}")),
        }
        links = {
            f"{subfolder}/{path.name}": path
            for subfolder, patterns in places.items()
            for pattern in patterns
            for path in sorted(SYSTEM_PREFIX.glob(pattern))
            if path.exists()
        }
        if f"include/{name}.h" not in links:
            return None
        digest = hashlib.sha256(b"\0".join(map(os.fsencode, links.values()))).hexdigest()
        return cls(parent / f"{name}-{digest[:12]}", links)

    def ensure(self) -> None:
        """Creates the folder if it is missing. The caller must hold the workspace's lock."""
        if self.folder.is_dir():
            return
        with scratch_folder(Path(f"{self.folder}.partial")) as draft:
            for name, target in self.links.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).symlink_to(target)
            draft.rename(self.folder)


def is_system_prefix(folder: Path) -> bool:
    return os.path.realpath(folder) == os.path.realpath(SYSTEM_PREFIX)
