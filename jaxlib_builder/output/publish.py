"""Verifies what was collected and puts it in the output folder: all of it, or none."""

import filecmp
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.output import editable
from jaxlib_builder.output.collect import Artifact
from jaxlib_builder.output.stale import STALE_FOLDER, set_aside_stale_wheels
from jaxlib_builder.output.swap import locked_output_folder, staged_swap
from jaxlib_builder.output.symbols import (
    SYMBOLS,
    symbols_following_wheels,
)
from jaxlib_builder.plan import Plan
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.wheels.dist_info import dist_info_file
from jaxlib_builder.wheels.sbom import WHEEL_SBOM, copyleft_in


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
        text = f"Moved {', '.join(stale)} to {plan.output_dir / STALE_FOLDER}"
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
