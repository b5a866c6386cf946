"""Solves a project's version ranges on conda-forge, or says which of them cannot be met."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError

from jaxlib_builder.errors import Problem, ProblemsError, RefusedError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.channel import CHANNEL, Channel, lock_entries, query
from jaxlib_builder.store.libraries.lock import LOCK_FILE, LibraryLock
from jaxlib_builder.store.locks import OLDEST_GLIBC, CondaPackage
from jaxlib_builder.store.transfer import TransferError
from jaxlib_builder.targets.platform import KERNEL_PLATFORMS, LINUX_X86_64, Platform

_TABLE = "[tool.jaxlib-builder.libraries]"
_ANY_GLIBC = "99"
_VERSIONS_TO_NAME = 6


def lock_libraries(
    workspace: Path,
    ranges: Mapping[str, str],
    host: Host,
    emit: Emit,
    renewed: Collection[str] | None = None,
    target: Platform = LINUX_X86_64,
) -> None:
    """Solves `ranges` for x86_64, `target` and the lock's other platforms, and writes the lock.

    If `renewed` is given, all other packages keep their locked versions where they can.
    """
    old = LibraryLock({}, {})
    with suppress(RefusedError):  # A damaged lock is replaced.
        old = LibraryLock.read(workspace) or old
    # These stay as they are if nothing is to be renewed, and also if they cannot be solved again.
    platforms = dict(old.platforms) if old.ranges == ranges else {}
    for platform in KERNEL_PLATFORMS:
        subdir, is_needed = platform.conda_subdir, platform in (LINUX_X86_64, target)
        is_settled = subdir in platforms and renewed is not None and not renewed
        if is_settled or not (is_needed or subdir in old.platforms):
            continue
        earlier = old.platforms.get(subdir, ())
        kept = [each for each in earlier if renewed is not None and each.name not in renewed]
        first = () if platform == LINUX_X86_64 else platforms[LINUX_X86_64.conda_subdir]
        try:
            platforms[subdir] = _packages_for(platform, ranges, kept, first, host, emit)
        except RefusedError as error:
            if is_needed:
                raise
            outcome = "keeps its packages for" if subdir in platforms else "no longer covers"
            reasons = " ".join(problem.message for problem in error.problems)
            emit(Notice(f"{LOCK_FILE} {outcome} {platform.machine}. {reasons}", is_warning=True))
    lock = LibraryLock(ranges, platforms)
    lock.write(workspace)
    emit(Notice(f"Wrote {LOCK_FILE}, with {_summary(lock)}. Commit it."))


def _summary(lock: LibraryLock) -> str:
    def named(packages: Sequence[CondaPackage]) -> str:
        chosen = (f"{each.name} {each.version}" for each in packages if each.name in lock.ranges)
        return ", ".join(sorted(chosen))

    others = sorted(lock.platforms.keys() - {LINUX_X86_64.conda_subdir})
    more = (f"; for {subdir}, {named(lock.platforms[subdir])}" for subdir in others)
    return named(lock.packages) + "".join(more)


def _packages_for(
    platform: Platform,
    ranges: Mapping[str, str],
    kept: Sequence[CondaPackage],
    first: Sequence[CondaPackage],
    host: Host,
    emit: Emit,
) -> tuple[CondaPackage, ...]:
    """Solves one platform. Where it can, a library takes its version in `first`, x86_64's."""
    versions = {each.name: each.version for each in first if each.name in ranges}
    suffix = "" if platform == LINUX_X86_64 else f" for {platform.machine}"
    solving = partial(_solve, ranges, {each.file for each in kept}, versions, suffix)
    with step(f"Solving {', '.join(ranges)}{suffix}", emit):
        try:
            records = query(solving, host.conda_mirror, emit, platform=platform)
        except TransferError as error:
            raise error.explained(
                f"Cannot read the index of {CHANNEL}, so {LOCK_FILE} was not written",
                "Check the network, and JAXLIB_BUILDER_CONDA_MIRROR if it is set.",
            ) from None
    return lock_entries(_without_python(records, ranges))


async def _solve(
    ranges: Mapping[str, str],
    kept: Collection[str],
    versions: Mapping[str, str],
    suffix: str,
    channel: Channel,
) -> list[rattler.RepoDataRecord]:
    """Solves `ranges`, with the exact `versions` if it can. `suffix` names the CPU in messages."""
    earlier = await channel.records_of({file.rsplit("-", 2)[0] for file in kept})
    preferred = [record for record in earlier if record.file_name in kept]
    specs = [f"{name} {ranges[name]}" for name in ranges]
    if versions:
        exact = [f"{name} =={version}" for name, version in versions.items()]
        with suppress(InvalidMatchSpecError, SolverError):
            return await channel.solve(specs + exact, preferred)
    try:
        return await channel.solve(specs, preferred)
    except (InvalidMatchSpecError, SolverError) as error:
        found = [await _problem_with(channel, name, ranges[name], suffix) for name in ranges]
        if problems := [problem for problem in found if problem]:
            raise ProblemsError(problems) from error
        raise RefusedError(
            f"No versions of {', '.join(ranges)} go together{suffix}.",
            f"Widen their ranges in {_TABLE}.",
            details=str(error),
        ) from error


async def _problem_with(channel: Channel, name: str, versions: str, suffix: str) -> Problem | None:
    """Returns the reason why one library cannot be solved even by itself, if there is one."""
    asked = f'{name} = "{versions}"{suffix}'
    if not (records := await channel.records_of([name])):
        if suffix:  # x86_64 was solved first, so the name is right.
            advice = "Build it as a vendored_library, or leave --target_cpu out."
            return Problem(f"{CHANNEL} has no build of {name}{suffix}.", advice)
        return Problem(f"{CHANNEL} has no package named {name}.", f"Correct it in {_TABLE}.")
    try:
        spec = rattler.MatchSpec(f"{name} {versions}")
    except InvalidMatchSpecError:
        return Problem(f"{asked} is no version range.", 'Write it as in ">=3.4,<4", or "*".')
    if not any(map(spec.matches, records)):
        known = dict.fromkeys(map(str, sorted(record.version for record in records)))
        newest = ", ".join(list(known)[-_VERSIONS_TO_NAME:])
        advice = 'Widen the range. A bare "3.3" is that one version, and "3.3.*" its whole series.'
        return Problem(f"No version meets {asked}. The newest are {newest}.", advice)
    if await _is_solvable(channel, str(spec), OLDEST_GLIBC):
        return None
    if await _is_solvable(channel, str(spec), _ANY_GLIBC):
        message = f"{asked} needs a newer glibc than {OLDEST_GLIBC}, which manylinux_2_28 promises."
        return Problem(message, "Allow an older version, or build it as a vendored_library.")
    message = f"{asked} needs packages or hardware that a portable wheel cannot count on."
    return Problem(message, "Allow other versions, or build it as a vendored_library.")


async def _is_solvable(channel: Channel, spec: str, glibc: str) -> bool:
    try:
        return bool(await channel.solve([spec], glibc=glibc))
    except SolverError:
        return False


def _without_python(
    records: list[rattler.RepoDataRecord], names: Collection[str]
) -> list[rattler.RepoDataRecord]:
    """Drops Python and what only it needs. Some libraries bring one, and no module may link it."""
    available = {record.name.normalized: record for record in records}
    available.pop("python", None)
    needed, waiting = [], list(names)
    while waiting:
        if record := available.pop(waiting.pop(), None):
            needed.append(record)
            waiting += (dependency.split()[0] for dependency in record.depends)
    return needed
