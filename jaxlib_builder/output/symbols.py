"""Keeps the debug symbols of an output folder's wheels in its `symbols` folder.

symbols/buildid/ID/debuginfo          the file, where a debuginfod client asks for it
symbols/.build-id/ID[:2]/ID[2:].debug a link to it, where gdb looks

A build id is a hash of a library and its symbols, so the files of all wheels can share the folder.
"""

import filecmp
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from jaxlib_builder.system.files import atomic_path
from jaxlib_builder.wheels.dist_info import BUILD_RECORD, DEBUG_SYMBOLS, dist_info_file

SYMBOLS = "symbols"
BUILD_ID = re.compile(r"[0-9a-f]{4,128}")


def symbols_name(build_id: str) -> str:
    """Returns the path of a library's symbols within an output folder."""
    return f"{SYMBOLS}/buildid/{build_id}/debuginfo"


def _link_name(build_id: str) -> str:
    return f"{SYMBOLS}/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def build_ids_of(wheels: Iterable[Path]) -> set[str]:
    """Returns the build ids of the wheels' libraries that were built with separate symbols."""
    found: set[str] = set()
    # Any file can be named like a wheel.
    faults = (AttributeError, EOFError, OSError, RuntimeError, TypeError, ValueError)
    for wheel in wheels:
        with suppress(*faults, zipfile.BadZipFile, zlib.error):
            record = json.loads(dist_info_file(wheel, BUILD_RECORD) or b"{}")
            found.update(filter(BUILD_ID.fullmatch, record.get(DEBUG_SYMBOLS, {}).values()))
    return found


def symbols_in(folder: Path, build_ids: Iterable[str]) -> dict[str, Path]:
    """Returns the files that an output folder has for those build ids, keyed by build id."""
    paths = {build_id: folder / symbols_name(build_id) for build_id in sorted(build_ids)}
    return {build_id: path for build_id, path in paths.items() if path.is_file()}


@contextmanager
def symbols_following_wheels(folder: Path, arriving: Mapping[str, Path]) -> Iterator[None]:
    """Adds symbols to a locked folder, for a block that adds, replaces or moves its wheels.

    Afterwards it removes the symbols of the wheels that have left, or that failed to arrive.
    """
    if not (arriving or (folder / SYMBOLS).is_dir()):
        yield
        return
    ours = build_ids_of(folder.glob("*.whl")) | (arriving.keys() - symbols_in(folder, arriving))
    try:
        for build_id, source in arriving.items():
            _add(folder, build_id, source)
        yield
    finally:
        for build_id in ours - build_ids_of(folder.glob("*.whl")):
            _remove(folder, build_id)


def _add(folder: Path, build_id: str, source: Path) -> None:
    file, link = folder / symbols_name(build_id), folder / _link_name(build_id)
    if not (file.is_file() and filecmp.cmp(source, file, shallow=False)):
        with atomic_path(file, overwrite=True) as draft:
            shutil.copyfile(source, draft)
    if not (link.is_file() and filecmp.cmp(file, link, shallow=False)):
        with atomic_path(link, overwrite=True) as draft:
            try:
                draft.symlink_to(os.path.relpath(file, link.parent))
            except OSError:  # Some file systems have no links.
                shutil.copyfile(file, draft)


def _remove(folder: Path, build_id: str) -> None:
    for name in (_link_name(build_id), symbols_name(build_id)):
        with suppress(OSError):  # It stops at the first folder that holds something else.
            (folder / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
