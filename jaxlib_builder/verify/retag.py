"""Gives a wheel other platform tags, if its binaries satisfy them."""

import filecmp
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.tags import Tag

from jaxlib_builder.binaries.elf import Elf, read_elf
from jaxlib_builder.binaries.manylinux import LinuxPlatform
from jaxlib_builder.binaries.skim import skim_elf
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system.files import replacing
from jaxlib_builder.verify.check import Defect, printable
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.platform_tag import platform_defects, true_platform
from jaxlib_builder.verify.reading_binaries import read_needs
from jaxlib_builder.verify.reading_metadata import read_metadata, unreadable
from jaxlib_builder.wheels.archive import Archive
from jaxlib_builder.wheels.layout import WheelName, compressed_tags
from jaxlib_builder.wheels.member import DamagedArchiveError, Member
from jaxlib_builder.wheels.retagging import copy_with_tags

_OTHER_PLATFORM = re.compile(r"any|win32|(win|macosx_\d+_\d+)_\w+", re.ASCII)
_WORTH_SKIMMING = 16 << 20
_VERIFY = "`jaxlib-builder verify` tells all that is wrong with it."


def retag_wheel(
    path: Path,
    platforms: Sequence[str],
    folder: Path,
    written: Sequence[Path] = (),
    *,
    overwrite: bool = False,
) -> Path:
    """Writes the new wheel into `folder`, and never changes one that was `written` before it.

    With no platforms, it gets the widest that is true. Only `overwrite` replaces another file.
    """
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
            return _write(wheel, name, archive, platforms, folder, written, overwrite=overwrite)
    except DamagedArchiveError as error:
        raise _damaged(wheel, unreadable("", error)) from error


def _write(
    wheel: WheelFacts,
    name: WheelName,
    archive: Archive,
    asked: Sequence[str],
    folder: Path,
    written: Sequence[Path],
    *,
    overwrite: bool,
) -> Path:
    platforms = asked or [_widest(_needs(wheel, archive))]
    tags = {Tag(tag.interpreter, tag.abi, platform) for tag in name.tags for platform in platforms}
    path = folder / f"{wheel.path.name.rsplit('-', 3)[0]}-{compressed_tags(tags)}.whl"
    listed = sorted((wheel.wheel_file or {}).get("tag", []))
    if path.exists() and path.samefile(wheel.path) and listed == sorted(map(str, tags)):
        if asked:
            _require(_needs(wheel, archive), platforms)
        return path  # It has these tags already.
    # The copy is made while the binaries are read, and thrown away if they refuse the tag.
    with replacing(path, overwrite=overwrite) as file, ThreadPoolExecutor(1) as pool:
        copied = pool.submit(
            copy_with_tags, archive, wheel.dist_info, wheel.record or {}, tags, file
        )
        if asked and not _passes_quickly(wheel, archive, platforms):
            _require(_needs(wheel, archive), platforms)
        copied.result()
        file.flush()
        is_taken = path.exists() and any(map(path.samefile, written))
        if is_taken and not filecmp.cmp(file.name, path, shallow=False):
            raise RefusedError(
                f"{wheel.path} and another of these wheels would both become {path}.",
                "Retag them into different folders.",
            )
    return path


def _needs(wheel: WheelFacts, archive: Archive, *, skim: bool = False) -> WheelFacts:
    needs = WheelFacts(wheel.path, wheel.name)
    for info in archive.infos:
        read = _skim_or_read if skim and info.file_size >= _WORTH_SKIMMING else read_elf
        read_needs(needs, info.orig_filename, archive.open(info), read)
    _refuse_if_damaged(needs)
    return needs


def _skim_or_read(member: Member) -> Elf:
    return skim_elf(member) or read_elf(member)


def _passes_quickly(wheel: WheelFacts, archive: Archive, platforms: Sequence[str]) -> bool:
    """An estimate is trusted only where the old tag agrees with it, and only to say yes."""
    old = list(filter(None, map(LinuxPlatform.parse, wheel.platforms)))
    new = list(map(LinuxPlatform.parse, platforms))
    if not all(each and any(promise.implies(each) for promise in old) for each in new):
        return False
    needs = _needs(wheel, archive, skim=True)
    return not any(platform_defects(needs, platforms, with_outside_libraries=True))


def _widest(needs: WheelFacts) -> str:
    if not needs.binaries:
        raise RefusedError(
            f"{needs.path.name} has no Linux binary to take a tag from.", "Pass --platform_tag."
        )
    _require(needs, [platform := true_platform(needs)])
    return platform


def _require(needs: WheelFacts, platforms: Sequence[str]) -> None:
    refusal = f"{needs.path.name} cannot be tagged {'.'.join(platforms)}"
    if defect := next(platform_defects(needs, platforms, with_outside_libraries=True), None):
        advice = "Build it for that platform."
        if needs.binaries:
            advice = f"Use {true_platform(needs)}, or build it for that platform."
        raise RefusedError(printable(f"{refusal}: {defect.member} {defect.message}."), advice)
    if needs.foreign_binaries and not set(platforms) <= set(needs.platforms):
        raise RefusedError(
            f"{refusal}: what macOS and Windows binaries need cannot be checked.",
            "Use `wheel tags`, which checks nothing.",
        )


def _refuse_if_damaged(wheel: WheelFacts) -> None:
    if wheel.defects:
        raise _damaged(wheel, wheel.defects[0])


def _damaged(wheel: WheelFacts, defect: Defect) -> RefusedError:
    subject = f"{wheel.path.name}: {defect.member}" if defect.member else wheel.path.name
    return RefusedError(printable(f"{subject} {defect.message}."), _VERIFY)
