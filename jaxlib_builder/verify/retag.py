"""Gives a wheel other platform tags, if its binaries satisfy them."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.tags import Tag

from jaxlib_builder.binaries.manylinux import LinuxPlatform
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.verify.check import Defect, printable
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.platform_tag import platform_defects, true_platform
from jaxlib_builder.verify.reading_binaries import read_binary
from jaxlib_builder.verify.reading_metadata import read_metadata, unreadable
from jaxlib_builder.wheels.archive import Archive
from jaxlib_builder.wheels.layout import WheelName, compressed_tags
from jaxlib_builder.wheels.member import DamagedArchiveError
from jaxlib_builder.wheels.output import replacing
from jaxlib_builder.wheels.retagging import copy_with_tags

_OTHER_PLATFORM = re.compile(r"any|win32|(win|macosx_\d+_\d+)_\w+", re.ASCII)
_VERIFY = "`jaxlib-builder verify` tells all that is wrong with it."


def retag_wheel(path: Path, platforms: Sequence[str], folder: Path) -> Path:
    """Writes the new wheel into `folder`. With no platforms, it gets the widest that is true."""
    for platform in platforms:
        if not (LinuxPlatform.parse(platform) or _OTHER_PLATFORM.fullmatch(platform)):
            raise RefusedError(
                f"{platform!r} is not a platform tag.", "Write it as in manylinux_2_28_x86_64."
            )
    if not path.is_file():
        raise RefusedError(f"{path} is not a file.", "Check the path.")
    try:
        name = WheelName.parse(path.name)
    except ValueError as error:
        raise RefusedError(f"{error}.", "Name a wheel.") from error
    wheel = WheelFacts(path, name)
    try:
        with Archive(path) as archive:
            wheel.listing = [info.orig_filename for info in archive.infos]
            read_metadata(wheel, archive)
            _refuse_if_damaged(wheel)
            return _write(wheel, name, archive, platforms or [_widest(wheel, archive)], folder)
    except DamagedArchiveError as error:
        raise _damaged(wheel, unreadable("", error)) from error


def _write(
    wheel: WheelFacts, name: WheelName, archive: Archive, platforms: Sequence[str], folder: Path
) -> Path:
    tags = {Tag(tag.interpreter, tag.abi, platform) for tag in name.tags for platform in platforms}
    path = folder / f"{wheel.path.name.rsplit('-', 3)[0]}-{compressed_tags(tags)}.whl"
    # The copy is made while the binaries are read, and thrown away if they refuse the tag.
    with replacing(path) as file, ThreadPoolExecutor(1) as pool:
        copied = pool.submit(copy_with_tags, archive, wheel.dist_info, tags, file)
        _require(wheel, archive, platforms)
        copied.result()
    return path


def _read_needs(wheel: WheelFacts, archive: Archive) -> None:
    if not wheel.is_readable:
        for info in archive.infos:
            if not info.is_dir():
                read_binary(wheel, info.orig_filename, archive.open(info), needs_only=True)
        wheel.is_readable = True
    _refuse_if_damaged(wheel)


def _widest(wheel: WheelFacts, archive: Archive) -> str:
    _read_needs(wheel, archive)
    if not wheel.binaries:
        raise RefusedError(
            f"{wheel.path.name} has no Linux binary to take a tag from.", "Pass --platform_tag."
        )
    return true_platform(wheel)


def _require(wheel: WheelFacts, archive: Archive, platforms: Sequence[str]) -> None:
    _read_needs(wheel, archive)
    asked = f"{wheel.path.name} cannot be tagged {'.'.join(platforms)}"
    for defect in platform_defects(wheel, platforms, with_outside_libraries=True):
        advice = "Build it for that platform."
        if wheel.binaries:
            advice = f"Use {true_platform(wheel)}, or build it for that platform."
        raise RefusedError(printable(f"{asked}: {defect.member} {defect.message}."), advice)
    if wheel.foreign_binaries and not set(platforms) <= set(wheel.platforms):
        raise RefusedError(
            f"{asked}: what macOS and Windows binaries need cannot be checked.",
            "Use `wheel tags`, which checks nothing.",
        )


def _refuse_if_damaged(wheel: WheelFacts) -> None:
    if wheel.defects:
        raise _damaged(wheel, wheel.defects[0])


def _damaged(wheel: WheelFacts, defect: Defect) -> RefusedError:
    subject = f"{wheel.path.name}: {defect.member}" if defect.member else wheel.path.name
    return RefusedError(printable(f"{subject} {defect.message}."), _VERIFY)
