"""Solves a project's version ranges on conda-forge, or says which of them cannot be met."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError

from jaxlib_builder.errors import Problem, ProblemsError, RefusedError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.channel import CHANNEL, Channel, lock_entries, query
from jaxlib_builder.store.libraries.lock import LOCK_FILE, LibraryLock
from jaxlib_builder.store.locks import OLDEST_GLIBC
from jaxlib_builder.store.transfer import TransferError

_TABLE = "[tool.jaxlib-builder.libraries]"
_ANY_GLIBC = "99"
_VERSIONS_TO_NAME = 6


def lock_libraries(
    workspace: Path,
    ranges: Mapping[str, str],
    host: Host,
    emit: Emit,
    renewed: Collection[str] | None = None,
) -> None:
    """Solves `ranges` and writes the lock.

    If `renewed` is given, all other packages keep their locked versions where they can.
    """
    kept: set[str] = set()
    with suppress(RefusedError):  # A damaged lock is replaced.
        if renewed is not None and (old := LibraryLock.read(workspace)):
            kept = {each.file for each in old.packages if each.name not in renewed}
    with step(f"Solving {', '.join(ranges)}", emit):
        try:
            records = query(lambda channel: _solve(channel, ranges, kept), host.conda_mirror, emit)
        except TransferError as error:
            raise error.explained(
                f"Cannot read the index of {CHANNEL}, so {LOCK_FILE} was not written",
                "Check the network, and JAXLIB_BUILDER_CONDA_MIRROR if it is set.",
            ) from None
    LibraryLock(ranges, lock_entries(_without_python(records, ranges))).write(workspace)
    chosen = (f"{r.name.normalized} {r.version}" for r in records if r.name.normalized in ranges)
    emit(Notice(f"Wrote {LOCK_FILE}, with {', '.join(sorted(chosen))}. Commit it."))


async def _solve(
    channel: Channel, ranges: Mapping[str, str], kept: Collection[str]
) -> list[rattler.RepoDataRecord]:
    earlier = await channel.records_of({file.rsplit("-", 2)[0] for file in kept})
    preferred = [record for record in earlier if record.file_name in kept]
    try:
        return await channel.solve([f"{name} {ranges[name]}" for name in ranges], preferred)
    except (InvalidMatchSpecError, SolverError) as error:
        found = [await _problem_with(channel, name, versions) for name, versions in ranges.items()]
        if problems := [problem for problem in found if problem]:
            raise ProblemsError(problems) from error
        raise RefusedError(
            f"No versions of {', '.join(ranges)} go together.",
            f"Widen their ranges in {_TABLE}.",
            details=str(error),
        ) from error


async def _problem_with(channel: Channel, name: str, versions: str) -> Problem | None:
    """Returns the reason why one library cannot be solved even by itself, if there is one."""
    asked = f'{name} = "{versions}"'
    if not (records := await channel.records_of([name])):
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
