"""Finds the disk cache, and keeps it within its size limit.

Bazel's own collector needs version 7.4 and a server that idles for minutes, which one in CI never
does. So each build trims the cache too. Entries are spread over 512 folders (shards), whose sizes
are saved with their modification times, so that a build that stored nothing lists none of them.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.system.files import write_private

_DEFAULT_BOUND = "20G"
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([KMGT])i?)?B?", re.IGNORECASE | re.ASCII)
_ENTRY = re.compile(r"[0-9a-f]{40,128}")
_STORES = ("ac", "cas", "*/ac", "*/cas")
_SIZES_FILE = "jaxlib-builder-sizes.json"
_SCHEMA = 1
# Trimming a little further than needed spares the next few builds a listing of every entry.
_SHARE_KEPT = 0.9
# A folder that changed this recently could change again within the same tick of its clock.
_NANOSECONDS_TO_SETTLE = 2 * 10**9


class DiskCache(NamedTuple):
    """A cache folder and its limit in bytes. One that the user names has no limit by default."""

    folder: Path
    bound: int | None
    is_default: bool = False

    @classmethod
    def of(cls, settings: Settings, host: Host, workspace: Path) -> Self | None:
        """Returns the cache that the settings ask for, or None if it is turned off."""
        size = settings.disk_cache_size
        bound = None if size is None else parse_size(size)
        given = last_value(settings.bazel_options, "disk_cache")
        if given is not None:
            return cls(workspace / os.path.expanduser(given), bound) if given else None  # noqa: PTH111
        if settings.disk_cache is None:
            return cls(host.cache_dir / "disk", bound or parse_size(_DEFAULT_BOUND), True)
        return cls(Path(settings.disk_cache), bound) if settings.disk_cache else None

    def trim(self) -> None:
        """Removes the entries that were used longest ago. Other builds may be using the cache."""
        if self.bound is None or self._size() <= self.bound:
            return
        entries = sorted(entry for shard in self._shards() for entry in _entries(shard.path))
        excess = sum(size for _, size, _ in entries) - self.bound * _SHARE_KEPT
        for _, size, path in entries:
            if excess <= 0:
                break
            with suppress(OSError):
                Path(path).unlink()
            excess -= size

    def _size(self) -> int:
        known, sizes, total = self._known_sizes(), {}, 0
        settled = time.time_ns() - _NANOSECONDS_TO_SETTLE
        for shard in self._shards():
            changed = shard.stat().st_mtime_ns
            key = f"{shard.path}@{changed}"
            size = known[key] if key in known else sum(size for _, size, _ in _entries(shard.path))
            total += size
            if changed < settled:
                sizes[key] = size
        if sizes != known:
            with suppress(OSError):
                document = {"schema": _SCHEMA, "sizes": sizes}
                write_private(self.folder / _SIZES_FILE, json.dumps(document))
        return total

    def _known_sizes(self) -> dict[str, int]:
        with suppress(AttributeError, KeyError, OSError, TypeError, ValueError):
            document = json.loads((self.folder / _SIZES_FILE).read_bytes())
            if document["schema"] == _SCHEMA:
                return {key: int(size) for key, size in document["sizes"].items()}
        return {}

    def _shards(self) -> Iterator[os.DirEntry[str]]:
        for store in (store for pattern in _STORES for store in self.folder.glob(pattern)):
            # Below `cas`, a folder named `ac` is a shard and holds only files.
            with suppress(OSError), os.scandir(store) as shards:
                yield from (shard for shard in shards if shard.is_dir(follow_symlinks=False))


@contextmanager
def trim_afterwards(cache: DiskCache | None) -> Iterator[None]:
    """Trims the cache after the block, even if it raises: a failed build stores results too."""
    try:
        yield
    finally:
        if cache:
            with suppress(OSError):  # Someone may be deleting the folder.
                cache.trim()


def parse_size(text: str) -> int:
    """Returns the bytes in a size such as 500M or 1.5GiB."""
    match = _SIZE.fullmatch(text.strip())
    size = int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper())) if match else 0
    if not 0 < size < 2**62:
        raise RefusedError(
            f"--disk_cache_size={text} is not a size.",
            "Give one such as 500M or 20G. To turn the cache off, pass --disk_cache= alone.",
        )
    return size


def _entries(shard: str) -> Iterator[tuple[float, int, str]]:
    """Yields the time of last use, the size and the path of each file that Bazel has stored."""
    with suppress(OSError), os.scandir(shard) as files:
        for file in files:
            if _ENTRY.fullmatch(file.name) and file.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    status = file.stat()
                    yield status.st_mtime, max(status.st_size, status.st_blocks * 512), file.path
