"""Packs a folder that is laid out as a wheel, as `wheel unpack` leaves one."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from packaging.tags import parse_tag

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system.files import atomic_path, is_draft
from jaxlib_builder.wheels.archive import (
    MAX_DEPTH,
    MAX_MEMBERS,
    MAX_UNPACKED_BYTES,
    LimitError,
    refuse_long_names,
)
from jaxlib_builder.wheels.compression import DEFLATERS
from jaxlib_builder.wheels.dist_info import parse_headers
from jaxlib_builder.wheels.layout import SIGNATURES, WheelName, compressed_tags, is_fit_for_a_wheel
from jaxlib_builder.wheels.writer import Source, write_archive
from jaxlib_builder.wheels.zip_writer import Compression


def pack_tree(
    tree: Path,
    folder: Path,
    compression: Compression = "default",
    threads: int | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Writes the wheel that the tree's metadata names into `folder`. The tree is left as it is."""
    dist_info = _dist_info_of(tree)
    path = folder / _file_name(dist_info)
    left_out = {f"{dist_info.name}/{name}" for name in ("RECORD", *SIGNATURES)}
    # The wheel of an earlier run is in the tree if that is also the output folder.
    if folder.resolve().is_relative_to(tree.resolve()):
        left_out.add((folder.resolve().relative_to(tree.resolve()) / path.name).as_posix())
    sources, total = [], 0
    for name, file, status in _files(tree):
        if name not in left_out and not is_draft(file):
            is_executable = bool(status.st_mode & stat.S_IXUSR)
            sources.append(Source(_checked(name), str(file), is_executable))
            total += status.st_size
        if len(sources) >= MAX_MEMBERS or total > MAX_UNPACKED_BYTES:
            raise RefusedError(
                f"{tree} is past the limit of {MAX_MEMBERS:,} files "
                f"or {MAX_UNPACKED_BYTES >> 30} GiB.",
                "Check that it holds only the wheel's files.",
            )
    try:
        refuse_long_names([*(each.name for each in sources), f"{dist_info.name}/RECORD"])
    except LimitError as error:
        raise RefusedError(
            f"The wheel of {tree} {error}.", "Give it fewer files, or shorter names."
        ) from error
    with atomic_path(path, overwrite=overwrite) as draft:
        write_archive(draft, sources, dist_info.name, DEFLATERS[compression], threads)
    return path


def _dist_info_of(tree: Path) -> Path:
    advice = "Name the folder that holds the wheel's packages and its NAME-VERSION.dist-info."
    if not tree.is_dir():
        raise RefusedError(f"{tree} is not a folder.", advice)
    found = [path for path in tree.glob("*.dist-info") if path.is_dir()]
    if len(found) != 1:
        raise RefusedError(f"{tree} has {len(found)} .dist-info folders, not one.", advice)
    for name in ("METADATA", "WHEEL"):
        if not (found[0] / name).is_file():
            raise RefusedError(f"{found[0]} has no {name}.", "Add it: every wheel needs one.")
    return found[0]


def _file_name(dist_info: Path) -> str:
    distribution, _, version = dist_info.name.removesuffix(".dist-info").rpartition("-")
    try:
        headers = parse_headers((dist_info / "WHEEL").read_bytes())
        tags = {tag for text in headers.get("tag", []) for tag in parse_tag(text)}
        if not tags:
            raise ValueError("WHEEL has no Tag")
        parts = (distribution.replace("-", "_"), version, *headers.get("build", []))
        name = "-".join([*filter(None, parts), compressed_tags(tags)]) + ".whl"
        if WheelName.parse(name).tags != tags:
            raise ValueError("no one file name expresses the tags in WHEEL")
    except ValueError as error:
        raise RefusedError(
            f"{dist_info} does not name a wheel: {error}.",
            "Name it NAME-VERSION.dist-info, with a line such as `Tag: py3-none-any` in WHEEL.",
        ) from error
    return name


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path, os.stat_result]]:
    """Yields each file below the folder, after its name in the wheel."""
    if prefix.count("/") > MAX_DEPTH:
        raise RefusedError(
            f"{folder.parents[MAX_DEPTH - 1]} has folders nested past the limit of {MAX_DEPTH}.",
            "Flatten them, or move them out of the tree.",
        )
    for path in folder.iterdir():
        if stat.S_ISDIR((status := path.lstat()).st_mode):
            yield from _files(path, f"{prefix}{path.name}/")
        elif stat.S_ISREG(status.st_mode):
            yield prefix + path.name, path, status
        elif path.is_file():
            yield prefix + path.name, path, path.stat()
        else:
            raise RefusedError(
                f"{path} is not a file, a folder or a link to a file.",
                "Remove it, or put a copy of what it stands for in its place.",
            )


def _checked(name: str) -> str:
    if not is_fit_for_a_wheel(name):
        raise RefusedError(
            f"{name!a} has a name that a wheel cannot carry.",
            "Rename it in UTF-8, without backslashes or control characters.",
        )
    return name
