"""Solves requests into lock files.

Each table of a request file says what one toolchain is made of:

    conda    match specs, solved on conda-forge for glibc 2.28
    omit     solved packages that no build uses, left out to keep the download small
    without  dependencies of the first spec that are not even solved for
    pypi     exact wheels for CPython 3.12; their dependencies are not followed
    platform the platform tag of those wheels, if it is not that of Linux
    sdists   exact sdists, which must name setuptools as their build backend; none is built
    members  patterns for the part of those wheels and sdists to unpack, with spaces between
    links    stable names for folders inside the toolchain
    files    texts to write over files that name the place where their package was built
    like     a table for linux-64, which gives the keys that this one lacks

The requests for another platform than linux-64 are in a folder that is named after it, and their
names start with that folder, as in linux-aarch64/sysroot-2.28.
"""

import tempfile
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store import pypi
from jaxlib_builder.store.channel import CHANNEL, Channel, lock_entries, query
from jaxlib_builder.store.locks import CondaPackage, Lock, PypiWheel
from jaxlib_builder.store.transfer import TransferError
from jaxlib_builder.system.files import atomic_write, sha256_of
from jaxlib_builder.targets.platform import KERNEL_PLATFORMS, LINUX_X86_64, Platform

# In order of preference. pip does not take one of these to include the older ones.
_MANYLINUX = ("manylinux2014", "manylinux_2_27", "manylinux_2_28")
_BY_SUBDIR = {platform.conda_subdir: platform for platform in KERNEL_PLATFORMS}


def update_locks(locks_dir: Path, names: Sequence[str], emit: Emit) -> list[Path]:
    """Rewrites the locks named, or all. The requests are in `requests`, beside `locks_dir`."""
    requests = _read_requests(locks_dir.parent / "requests")
    if unknown := [name for name in names if name not in requests]:
        raise RefusedError(
            f"No request is named {', '.join(unknown)}.", f"Choose from {', '.join(requests)}."
        )
    written = []
    # Another platform's request may name packages that the channel does not have for it.
    usual = (s for s in requests if "/" not in s or (locks_dir.parent / f"{s}.json").exists())
    for stem in names or list(usual):
        with step(f"Solving {stem}", emit):
            lock = _solve(stem, requests[stem], emit)
        written.append((locks_dir.parent if "/" in stem else locks_dir) / f"{stem}.json")
        written[-1].parent.mkdir(exist_ok=True)
        with atomic_write(written[-1]) as file:
            file.write(lock.to_json().encode())
        emit(Notice(f"{stem}: {lock.download_size / 2**20:.1f} MiB to fetch"))
    return written


def _read_requests(folder: Path) -> dict[str, dict[str, Any]]:
    tables: dict[str, Any] = {}
    for path in sorted(folder.rglob("*.toml")):
        prefix = "" if path.parent == folder else f"{path.parent.name}/"
        try:
            tables |= {prefix + stem: t for stem, t in tomllib.loads(path.read_text()).items()}
        except ValueError as error:
            raise RefusedError(f"Cannot read {path}: {error}.", "Correct the file.") from error
    return {stem: tables.get(table.get("like"), {}) | table for stem, table in tables.items()}


def _solve(stem: str, request: dict[str, Any], emit: Emit) -> Lock:
    subdir, _, short_stem = stem.rpartition("/")
    platform = _BY_SUBDIR.get(subdir, LINUX_X86_64)
    name, version = short_stem.rsplit("-", 1)
    members = request.get("members", "*")
    linux = [f"{policy}_{platform.machine}" for policy in _MANYLINUX]
    platforms = [request["platform"]] if "platform" in request else linux
    as_wheel = ("--python-version=3.12", *(f"--platform={tag}" for tag in platforms))
    return Lock(
        name,
        version,
        conda=_pin_packages(stem, request, platform, emit) if "conda" in request else (),
        pypi=tuple(
            _pin_download(requirement, form, members, emit)
            for key, form in (("pypi", as_wheel), ("sdists", pypi.AS_SDIST))
            for requirement in request.get(key, [])
        ),
        links=request.get("links", {}),
        files=request.get("files", {}),
        subdir=platform.conda_subdir,
    )


def _pin_packages(
    stem: str, request: dict[str, Any], platform: Platform, emit: Emit
) -> tuple[CondaPackage, ...]:
    solving = partial(_solve_conda, request["conda"], request.get("without", []))
    try:
        records = query(solving, Host.current().conda_mirror, emit, platform)
    except (InvalidMatchSpecError, SolverError, TransferError) as error:
        cause = error if isinstance(error, TransferError) else TransferError(str(error))
        advice = "Check its request and the network. Its lock is unchanged."
        raise cause.explained(f"Cannot solve {stem} on {CHANNEL}", advice) from None
    omitted = request.get("omit", [])
    return lock_entries(
        r for r in records if not any(fnmatch(r.name.normalized, p) for p in omitted)
    )


async def _solve_conda(
    specs: list[str], without: list[str], channel: Channel
) -> list[rattler.RepoDataRecord]:
    taken = []
    if without:
        records = await channel.records_of(specs[:1])
        taken = [max(records, key=lambda record: (record.version, record.build_number))]
        specs = specs[1:] + [each for each in taken[0].depends if each.split()[0] not in without]
    return taken + await channel.solve(specs)


def _pin_download(requirement: str, form: Sequence[str], members: str, emit: Emit) -> PypiWheel:
    with tempfile.TemporaryDirectory() as folder:
        pypi.pip_download(requirement, [*form, f"--dest={folder}", requirement], emit)
        (path,) = Path(folder).iterdir()
        return PypiWheel(path.name, sha256_of(path), path.stat().st_size, members)
