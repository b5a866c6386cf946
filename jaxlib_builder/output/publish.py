"""Verifies what was collected and puts it in the output folder: all of it, or none.

A kernel project's outdated wheels are then moved out of the way of `pip install dist/*.whl`.
"""

import filecmp
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.output import editable
from jaxlib_builder.output.collect import Artifact
from jaxlib_builder.output.swap import locked_output_folder, staged_swap
from jaxlib_builder.output.symbols import (
    SYMBOLS,
    build_ids_of,
    symbols_following_wheels,
    symbols_in,
)
from jaxlib_builder.plan import Plan
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.targets.accelerator import Accelerator
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.targets.platform import KERNEL_PLATFORMS
from jaxlib_builder.wheels.dist_info import BUILD_RECORD, dist_info_file
from jaxlib_builder.wheels.sbom import WHEEL_SBOM, copyleft_in
from jaxlib_builder.wheels.sources import recorded_sources, source_digest

_STALE_FOLDER = ".stale"
_BUILT_FILE = re.compile(r"\.dist-info/|\.so(\.\d+)*$|/_sources\.json$")


@dataclass(frozen=True)
class PublishedWheel:
    """A wheel in the output folder, or an editable folder, which has no hash and no size."""

    selector: str
    path: Path
    sha256: str | None
    size: int
    gpu_code: GpuCode  # Empty unless the wheel was verified.
    # The licences of the libraries in it that are under copyleft, by their names.
    copyleft: Mapping[str, str]


def deliver(
    artifacts: Sequence[Artifact], plan: Plan, emit: Emit, *, verify: bool, may_retag: bool = False
) -> tuple[list[PublishedWheel], list[Path]]:
    """Verifies the artifacts as a set, publishes them, and returns the wheels and the sdists.

    With `may_retag`, a JAX wheel whose platform tag is untrue gets its true one instead of failing.
    """
    gpu_code: dict[Path, GpuCode] = {}
    if verify and any(artifact.kind == "wheel" for artifact in artifacts):
        # JAX's rules give every Linux wheel one tag, whatever the compiler and its libraries.
        may_retag = may_retag and plan.kind.has_fixed_platform_tag
        with step("Verifying", emit):
            artifacts, gpu_code = _verify(artifacts, emit, may_retag=may_retag)
    paths = [_path_to_publish(artifact, plan.output_dir) for artifact in artifacts]
    packed = (artifact for artifact in artifacts if not artifact.wheel.editable_folder)
    symbols = {build_id: file for each in packed for build_id, file in each.symbols.items()}
    publish(paths, plan.output_dir, symbols)
    if symbols:
        emit(Notice(f"The debug symbols are in {plan.output_dir / SYMBOLS}."))
    if stale := set_aside_stale_wheels(paths, plan.output_dir, plan.workspace, plan.package_files):
        text = f"Moved {', '.join(stale)} to {plan.output_dir / _STALE_FOLDER}"
        emit(Notice(f"{text}: built from earlier sources.", is_warning=True))
    if others := _other_versions(paths, plan.output_dir):
        text = f"{plan.output_dir} also holds {', '.join(others)}. Install by name, not *.whl."
        emit(Notice(text))
    wheels, sdists = [], []
    for artifact, made in zip(artifacts, paths, strict=True):
        path, code = plan.output_dir / made.name, gpu_code.get(artifact.path, GpuCode())
        if artifact.kind == "sdist":
            sdists.append(path)
        else:
            sha256, size = (None, 0) if made.is_dir() else (sha256_of(made), made.stat().st_size)
            copyleft = _copyleft(artifact.path) if plan.kind.writes_sbom else {}
            selector = artifact.wheel.selector
            wheels.append(PublishedWheel(selector, path, sha256, size, code, copyleft))
    return wheels, sdists


def _verify(
    artifacts: Sequence[Artifact], emit: Emit, *, may_retag: bool
) -> tuple[Sequence[Artifact], dict[Path, GpuCode]]:
    """Returns the artifacts to publish, and the GPU code in each wheel."""
    from jaxlib_builder.verify import Expectations, VerificationError, verify_wheels

    wheels = [artifact for artifact in artifacts if artifact.kind == "wheel"]
    report = verify_wheels({w.path: Expectations(w.wheel.gpu_code) for w in wheels})
    mendable = [f for f in report.failures if may_retag and f.check == "platform-tag"]
    if failures := [finding for finding in report.failures if finding not in mendable]:
        error = VerificationError(failures)
        # The wheels themselves are gone with the scratch folder, and may have taken hours.
        error.advice += " To have them as they are, add --no_verify: nothing is compiled again."
        raise error
    if untrue := {finding.wheel for finding in mendable}:
        retagged = [_with_true_tag(a, emit) if a.path in untrue else a for a in artifacts]
        return _verify(retagged, emit, may_retag=False)
    for finding in report.warnings:
        emit(Notice(f"{finding.wheel.name}: {finding}", is_warning=True))
    return artifacts, {path: facts.gpu_code for path, facts in report.wheels.items()}


def _with_true_tag(artifact: Artifact, emit: Emit) -> Artifact:
    from jaxlib_builder.verify.retag import retag_wheel

    path = retag_wheel(artifact.path, (), artifact.path.parent)
    old_tag, true_tag = (wheel.stem.rpartition("-")[2] for wheel in (artifact.path, path))
    text = (
        f"{path.name} is published as {true_tag}: its binaries need a newer system than JAX's "
        f"{old_tag} promises. For older systems, compile against an older glibc and libstdc++."
    )
    emit(Notice(text, is_warning=True))
    return replace(artifact, path=path)


def _copyleft(wheel: Path) -> dict[str, str]:
    sbom = dist_info_file(wheel, WHEEL_SBOM)
    return copyleft_in(sbom) if sbom else {}


def _path_to_publish(artifact: Artifact, output_dir: Path) -> Path:
    """Returns the path to publish, after making a wheel editable if that was asked."""
    if artifact.kind != "wheel" or not artifact.wheel.editable_folder:
        return artifact.path
    folder = editable.unpack(artifact.path, output_dir)
    if project := artifact.wheel.linked_to:
        editable.link_project(folder, project)
    return folder


def _other_versions(published: Sequence[Path], folder: Path) -> list[str]:
    """Returns other versions of the published wheels in `folder`, such as `jaxlib-0.9.0`."""
    ours, present = (
        {tuple(path.name.split("-")[:2]) for path in paths if path.suffix == ".whl"}
        for paths in (published, folder.iterdir())
    )
    names = {name for name, *_ in ours}
    return sorted("-".join(each) for each in present - ours if each[0] in names)


def publish(
    wheels: Sequence[Path], folder: Path, symbols: Mapping[str, Path] | None = None
) -> None:
    """Puts all the files or editable folders in `folder`, or none, and touches no others."""
    try:
        with locked_output_folder(folder), symbols_following_wheels(folder, symbols or {}):
            if changed := [wheel for wheel in wheels if not _is_published(wheel, folder)]:
                _swap_in(changed, folder)
    except OSError as error:
        raise BuilderError(
            f"Cannot publish to {folder}: {error.strerror or error}.",
            "The folder is as it was. Mend that, or choose another --output_path.",
        ) from error


def _is_published(wheel: Path, folder: Path) -> bool:
    existing = folder / wheel.name
    return existing.is_file() and filecmp.cmp(wheel, existing, shallow=False)


def _swap_in(wheels: Sequence[Path], folder: Path) -> None:
    with staged_swap(folder) as swap:
        for wheel in wheels:
            if wheel.is_dir():
                editable.stage(wheel, swap.new / wheel.name, destination=folder / wheel.name)
            else:
                _copy_to_disk(wheel, swap.new / wheel.name)
        # No rename replaces a folder that holds files.
        leaving = [wheel.name for wheel in wheels if wheel.is_dir()]
        swap.commit(leaving, arriving=[wheel.name for wheel in wheels])


def _copy_to_disk(wheel: Path, destination: Path) -> None:
    with wheel.open("rb") as source, destination.open("wb") as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        os.fsync(copy.fileno())


@dataclass(frozen=True)
class _KernelWheel:
    """What tells whether a wheel is stale. `release` is its project and public version."""

    distribution: str
    machines: frozenset[str]  # Empty if it suits any.
    release: tuple[str, Version]
    sources: dict[str, str] | None  # The digest of each, by its path in the workspace.
    package_files: dict[str, int]  # The checksum of each file that was copied in as it was.

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Reads a wheel that has our build record. Returns None for any other file."""
        try:
            name, version, _, tags = parse_wheel_filename(path.name)
            record = json.loads(dist_info_file(path, BUILD_RECORD) or b"")
            with zipfile.ZipFile(path) as archive:
                checksums = {info.filename: info.CRC for info in archive.infolist()}
        except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
            return None
        if not isinstance(record, dict):
            return None
        accelerator = Accelerator.of_distribution(name)
        project = name.removesuffix(f"-{accelerator}") if accelerator.major else name
        return cls(
            name,
            frozenset(
                p.machine for p in KERNEL_PLATFORMS for t in tags if t.platform.endswith(p.machine)
            ),
            (project, Version(version.public)),
            recorded_sources(record) if "sources" in record else None,
            {n: crc for n, crc in checksums.items() if not _BUILT_FILE.search(n)},
        )


def set_aside_stale_wheels(
    fresh: Sequence[Path], folder: Path, workspace: Path, package_files: Mapping[str, str]
) -> list[str]:
    """Moves wheels of the same release, made from other sources, to `folder`/.stale.

    Returns their names. They are not deleted, since someone may have copied one there.
    """
    try:
        with locked_output_folder(folder):
            others = sorted(set(folder.glob("*.whl")) - {folder / path.name for path in fresh})
            ours = list(filter(None, map(_KernelWheel.read, fresh))) if others else []
            stale = [
                path for path in others if ours and _is_stale(path, ours, workspace, package_files)
            ]
            for path in stale:
                _move_with_symbols(path, folder / _STALE_FOLDER)
    except OSError as error:
        raise BuilderError(
            f"Cannot move an outdated wheel to {folder / _STALE_FOLDER}: {error}.",
            "The new wheels are in place. Move the old one yourself, or build it too.",
        ) from error
    return [path.name for path in stale]


def _move_with_symbols(wheel: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    symbols = symbols_in(wheel.parent, build_ids_of([wheel]))
    with symbols_following_wheels(wheel.parent, {}), symbols_following_wheels(folder, symbols):
        wheel.replace(folder / wheel.name)


def _is_stale(
    path: Path, fresh: Sequence[_KernelWheel], workspace: Path, package_files: Mapping[str, str]
) -> bool:
    wheel = _KernelWheel.read(path)
    if wheel is None or all(wheel.release != each.release for each in fresh):
        return False
    if wheel.sources is None:  # An earlier jaxlib-builder made it, and recorded no sources.
        return any(each.sources is not None for each in fresh)
    # A generated file may differ from one CPU to another, however fresh both wheels are.
    for_its_cpu = (each for each in fresh if len(each.machines | wheel.machines) < 2)
    namesakes = (each for each in for_its_cpu if each.distribution == wheel.distribution)
    if any(each.package_files != wheel.package_files for each in namesakes):
        return True
    for place in wheel.package_files.keys() & package_files.keys():
        source = workspace / package_files[place]
        if source.is_file() and zlib.crc32(source.read_bytes()) != wheel.package_files[place]:
            return True
    return any(_digest_of(workspace / name) != digest for name, digest in wheel.sources.items())


def _digest_of(source: Path) -> str | None:
    return source_digest(source.read_bytes()) if source.is_file() else None
