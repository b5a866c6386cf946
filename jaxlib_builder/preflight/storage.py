"""The disks under the store and under Bazel's outputs: space, quota and kind."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxlib_builder.bazel.cache.disk import DiskCache
from jaxlib_builder.bazel.startup import option_placing_outputs, output_root
from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, in_gib, warning
from jaxlib_builder.store.choose import on_path
from jaxlib_builder.system import process

# An archive is kept beside what it unpacks to.
_GROWTH = 5

_MOUNTS = Path("/proc/self/mounts")
_NETWORK_FILE_SYSTEMS = re.compile(r"nfs4?|afs|beegfs|ceph|cifs|smb3|gpfs|lustre|fuse\.sshfs")
_CACHE_SETTING = "JAXLIB_BUILDER_CACHE_DIR"


class _Place(NamedTuple):
    """A folder that the build fills, by how much, and the setting that moves it."""

    folder: Path
    setting: str
    size: int
    files: int = 0


def disk_has_room(request: Request) -> Iterator[Problem]:
    places, use = _places(request), request.plan.disk_use
    # The disk cache takes a copy of each output, and is trimmed only after the build.
    if cache := DiskCache.of(request.settings, request.host, request.plan.workspace):
        setting = _CACHE_SETTING if cache.is_default else "--disk_cache"
        places.append(_Place(cache.folder, setting, use.size, use.files))
    for place in _summed_by_disk(places):
        existing = _nearest_existing(place.folder)
        advice = f"Free some space, or choose another disk with {place.setting}."
        need = f"this build can need {in_gib(place.size)}"
        if (free := shutil.disk_usage(existing).free) < place.size:
            yield warning(f"The disk of {place.folder} has {in_gib(free)} free; {need}.", advice)
        elif (left := _quota_left(existing, request)) is not None and left < place.size:
            yield warning(f"Your quota on {place.folder} has {in_gib(left)} left; {need}.", advice)
        elif (files := _files_left(existing)) is not None and files < place.files:
            yield warning(f"The disk of {place.folder} has room for only {files} files.", advice)


def file_system_suits_bazel(request: Request) -> Iterator[Problem]:
    for place in _places(request):
        _, kind, options = _mount_of(place.folder)
        advice = f"Choose a folder on a local disk with {place.setting}."
        if "noexec" in options.split(","):
            yield Problem(f"Programs cannot run from {place.folder}: it is noexec.", advice)
        elif _NETWORK_FILE_SYSTEMS.fullmatch(kind):
            yield warning(
                f"{place.folder} is on a network file system ({kind.upper()}), where Bazel is "
                "slow and its locks can fail.",
                advice,
            )


def _places(request: Request) -> list[_Place]:
    cache, toolchains = request.host.cache_dir, _GROWTH * request.left_to_download
    size, files = request.plan.disk_use.size, request.plan.disk_use.files
    outputs, setting = _output_folder(request)
    if outputs.is_relative_to(cache):
        return [_Place(cache, _CACHE_SETTING, size + toolchains, files)]
    places = [_Place(outputs, setting, size, files)]
    return places + [_Place(cache, _CACHE_SETTING, toolchains)] * bool(request.toolchains)


def _summed_by_disk(places: list[_Place]) -> Iterator[_Place]:
    disks = defaultdict(list)
    for place in places:
        disks[_nearest_existing(place.folder).stat().st_dev].append(place)
    for group in disks.values():
        settings = " and ".join(dict.fromkeys(place.setting for place in group))
        size, files = sum(p.size for p in group), sum(p.files for p in group)
        yield _Place(group[0].folder, settings, size, files)


def _output_folder(request: Request) -> tuple[Path, str]:
    plan = request.plan
    startup = (*plan.options.startup, *plan.launcher)
    option = option_placing_outputs(startup)
    setting = f"--bazel_startup_options=--{option}=DIR" if option else _CACHE_SETTING
    return output_root(startup, plan.bazel_workspace, request.host.environment), setting


def _mount_of(folder: Path) -> tuple[str, str, str]:
    """Returns a folder's mount point, kind of file system and mount options."""
    real = Path(os.path.realpath(folder))
    found = ("", "", "")
    for line in os.fsdecode(_MOUNTS.read_bytes()).split("\n") if _MOUNTS.exists() else ():
        if len(fields := line.split(" ")) >= 4:
            point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[1])
            if real.is_relative_to(point) and len(point) >= len(found[0]):
                found = (point, fields[2], fields[3])
    return found


def _quota_left(folder: Path, request: Request) -> int | None:
    """Returns the bytes left of the user's quota, which a disk's free space does not show."""
    if not (program := on_path("quota", request.host)):
        return None
    answer = process.ask([str(program), "--no-wrap", f"--filesystem={_mount_of(folder)[0]}"])
    # The file system, then the KiB in use, the soft limit and the hard one. 0 is no limit.
    row = re.search(r"^\s*\S+\s+([0-9]+)\*?\s+([0-9]+)\s+([0-9]+)\s", answer or "", re.MULTILINE)
    used, *limits = map(int, row.groups()) if row else (0,)
    return min((max(0, limit - used) * 1024 for limit in limits if limit), default=None)


def _files_left(folder: Path) -> int | None:
    facts = os.statvfs(folder) if hasattr(os, "statvfs") else None
    return facts.f_favail if facts and facts.f_files else None


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
