"""Gives a wheel other platform tags, if its binaries satisfy them."""

import filecmp
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from packaging.tags import Tag

from jaxlib_builder.binaries.elf import read_elf, skim_elf
from jaxlib_builder.binaries.manylinux import LinuxPlatform
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system.files import atomic_write
from jaxlib_builder.verify.checks.platform_tag import platform_defects, true_platform
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, printable
from jaxlib_builder.verify.reading import (
    damage_defect,
    limit_binaries,
    read_binary_needs,
    read_metadata,
)
from jaxlib_builder.wheels.archive import Archive, DamagedArchiveError
from jaxlib_builder.wheels.dist_info import with_tags
from jaxlib_builder.wheels.layout import SIGNATURES, WheelName, compressed_tags
from jaxlib_builder.wheels.record import Entry, format_record
from jaxlib_builder.wheels.splice import copy_packed, entry_like, write_bytes
from jaxlib_builder.wheels.zip_writer import ZipWriter

_OTHER_PLATFORM = re.compile(r"any|win32|(win|macosx_\d+_\d+)_\w+", re.ASCII)
_WORTH_SKIMMING = 16 << 20  # Skimming makes retagging jaxlib five times as fast.
_VERIFY = "`jaxlib-builder verify` tells all that is wrong with it."


def retag_wheel(
    path: Path,
    platforms: Sequence[str],
    folder: Path,
    written: Sequence[Path] = (),
    *,
    overwrite: bool = False,
) -> Path:
    """Writes a copy with those platform tags, or the widest true one, into `folder`.

    It refuses to change a wheel in `written`, and replaces another file only with `overwrite`.
    """
    for platform in platforms:
        if not (LinuxPlatform.parse(platform) or _OTHER_PLATFORM.fullmatch(platform)):
            raise RefusedError(
                f"{platform!r} is not a platform tag.", "Write it as in manylinux_2_28_x86_64."
            )
    if not path.is_file():
        raise RefusedError(f"{path} is not a file.", "Check the path.")
    try:
        wheel = WheelFacts(path, WheelName.parse(path.name))
    except ValueError as error:
        raise RefusedError(f"{error}.", "Name a wheel.") from error
    try:
        with Archive(path) as archive:
            read_metadata(wheel, archive)
            _refuse_if_damaged(wheel)
            return _write_retagged(wheel, archive, platforms, folder, written, overwrite)
    except DamagedArchiveError as error:
        raise _damage_error(wheel, damage_defect("", error)) from error


def _write_retagged(
    wheel: WheelFacts,
    archive: Archive,
    asked: Sequence[str],
    folder: Path,
    written: Sequence[Path],
    overwrite: bool,
) -> Path:
    platforms = asked or [_widest_platform(_read_needs(wheel, archive))]
    tags = {Tag(tag.interpreter, tag.abi, platform) for tag in wheel.tags for platform in platforms}
    path = folder / f"{wheel.path.name.rsplit('-', 3)[0]}-{compressed_tags(tags)}.whl"
    listed = sorted((wheel.wheel_file or {}).get("tag", []))
    if path.exists() and path.samefile(wheel.path) and listed == sorted(map(str, tags)):
        if asked:
            _refuse_if_untrue(_read_needs(wheel, archive), platforms)
        return path  # It has these tags already.
    # The copy is made while the binaries are read, and thrown away if they refuse the tag.
    with atomic_write(path, overwrite=overwrite) as file, ThreadPoolExecutor(1) as pool:
        copied = pool.submit(_copy_with_tags, wheel, archive, tags, file)
        if asked and not _skim_confirms(wheel, archive, platforms):
            _refuse_if_untrue(_read_needs(wheel, archive), platforms)
        copied.result()
        file.flush()
        is_taken = path.exists() and any(map(path.samefile, written))
        if is_taken and not filecmp.cmp(file.name, path, shallow=False):
            raise RefusedError(
                f"{wheel.path} and another of these wheels would both become {path}.",
                "Retag them into different folders.",
            )
    return path


def _read_needs(wheel: WheelFacts, archive: Archive, *, skim: bool = False) -> WheelFacts:
    needs = WheelFacts(wheel.path, wheel.name)
    for info in archive.infos:
        read = skim_elf if skim and info.file_size >= _WORTH_SKIMMING else read_elf
        read_binary_needs(needs, info.orig_filename, archive.open(info), read)
        limit_binaries(needs)
    _refuse_if_damaged(needs)
    return needs


def _skim_confirms(wheel: WheelFacts, archive: Archive, platforms: Sequence[str]) -> bool:
    """Says whether the old tags imply the new ones, and a skim of the binaries agrees."""
    old = list(filter(None, map(LinuxPlatform.parse, wheel.platforms)))
    new = list(map(LinuxPlatform.parse, platforms))
    if not all(each and any(promise.implies(each) for promise in old) for each in new):
        return False
    needs = _read_needs(wheel, archive, skim=True)
    return not any(platform_defects(needs, platforms, with_outside_libraries=True))


def _widest_platform(needs: WheelFacts) -> str:
    if not needs.binaries:
        raise RefusedError(
            f"{needs.path.name} has no Linux binary to take a tag from.", "Pass --platform_tag."
        )
    _refuse_if_untrue(needs, [platform := true_platform(needs)])
    return platform


def _refuse_if_untrue(needs: WheelFacts, platforms: Sequence[str]) -> None:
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
        raise _damage_error(wheel, wheel.defects[0])


def _damage_error(wheel: WheelFacts, defect: Defect) -> RefusedError:
    subject = f"{wheel.path.name}: {defect.member}" if defect.member else wheel.path.name
    return RefusedError(printable(f"{subject} {defect.message}."), _VERIFY)


def _copy_with_tags(
    wheel: WheelFacts, archive: Archive, tags: Collection[Tag], file: BinaryIO
) -> None:
    """Copies the wheel with a new WHEEL and RECORD, and without RECORD's outdated signatures."""
    wheel_name = f"{wheel.dist_info}/WHEEL"
    old = [info for info in archive.infos if info.orig_filename == wheel_name][-1]
    wheel_file = with_tags(archive.read(old), tags)
    stale = {f"{wheel.dist_info}/{name}" for name in SIGNATURES}
    entries = {name: entry for name, entry in (wheel.record or {}).items() if name not in stale}
    entries[wheel_name] = Entry.of(wheel_file)
    rewritten = {wheel_name: wheel_file, f"{wheel.dist_info}/RECORD": format_record(entries)}
    writer = ZipWriter(file)
    for info in archive.infos:
        entry = entry_like(info, info.orig_filename)
        if entry.name in rewritten:
            write_bytes(writer, entry, rewritten[entry.name])
        elif entry.name not in stale:
            copy_packed(writer, entry, archive, info)
    writer.finish()
