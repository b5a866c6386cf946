"""From what was collected to what is in the output folder: verify as a set, then publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.output.collect import Artifact
from jaxlib_builder.output.publish import publish
from jaxlib_builder.output.stale import STALE_FOLDER, set_aside_stale_wheels
from jaxlib_builder.plan import Plan
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.wheels.dist_info import dist_info_file
from jaxlib_builder.wheels.sbom import WHEEL_SBOM, copyleft_in


@dataclass(frozen=True)
class PublishedWheel:
    """An editable folder has no hash and no size. GPU code is known only from verifying."""

    selector: str
    path: Path
    sha256: str | None
    size: int
    gpu_code: GpuCode
    # The licences of the libraries in it that are under copyleft, by their names.
    copyleft: Mapping[str, str]


def deliver(
    artifacts: Sequence[Artifact], plan: Plan, emit: Emit, *, verify: bool, may_retag: bool = False
) -> tuple[list[PublishedWheel], list[Path]]:
    """Returns the wheels and the sdists, as they stand in the output folder.

    With `may_retag`, a JAX wheel whose platform tag is untrue gets its true one instead of failing.
    """
    gpu_code: dict[Path, GpuCode] = {}
    if verify and any(artifact.kind == "wheel" for artifact in artifacts):
        # JAX's rules give every Linux wheel one tag, whatever the compiler and its libraries.
        may_retag = may_retag and plan.workspace_kind == "jax"
        with step("Verifying", emit):
            artifacts, gpu_code = _verified(artifacts, emit, may_retag=may_retag)
    forms = [_final_form(artifact, plan.output_dir) for artifact in artifacts]
    publish(forms, plan.output_dir)
    if stale := set_aside_stale_wheels(forms, plan.output_dir, plan.workspace):
        text = f"Moved {', '.join(stale)} to {plan.output_dir / STALE_FOLDER}"
        emit(Notice(f"{text}: built from earlier sources.", is_warning=True))
    if others := _other_versions(forms, plan.output_dir):
        text = f"{plan.output_dir} also holds {', '.join(others)}. Install by name, not *.whl."
        emit(Notice(text))
    wheels, sdists = [], []
    for artifact, form in zip(artifacts, forms, strict=True):
        path, code = plan.output_dir / form.name, gpu_code.get(artifact.path, GpuCode())
        if artifact.kind == "sdist":
            sdists.append(path)
        else:
            sha256, size = (None, 0) if form.is_dir() else (sha256_of(form), form.stat().st_size)
            copyleft = _copyleft(artifact.path) if plan.workspace_kind == "kernels" else {}
            selector = artifact.wheel.selector
            wheels.append(PublishedWheel(selector, path, sha256, size, code, copyleft))
    return wheels, sdists


def _verified(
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
        return _verified(retagged, emit, may_retag=False)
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


def _final_form(artifact: Artifact, output_dir: Path) -> Path:
    """A kernel wheel becomes an editable folder only once it has been verified."""
    if not artifact.wheel.linked_to:
        return artifact.path
    from jaxlib_builder.output.linked_project import link_project

    return link_project(artifact.path, artifact.wheel.linked_to, output_dir)


def _other_versions(published: Sequence[Path], folder: Path) -> list[str]:
    """Such as `jaxlib-0.9.0`. pip refuses to install two versions at once."""
    ours, present = (
        {tuple(path.name.split("-")[:2]) for path in paths if path.suffix == ".whl"}
        for paths in (published, folder.iterdir())
    )
    names = {name for name, *_ in ours}
    return sorted("-".join(each) for each in present - ours if each[0] in names)
