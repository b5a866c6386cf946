"""The bill of materials of a release folder: each file, and what is linked into it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxlib_builder.release.manifest import FileRecord, Manifest
from jaxlib_builder.wheels import sbom
from jaxlib_builder.wheels.dist_info import dist_info_file

SBOM = "sbom.cdx.json"


def release_sbom(releases: Sequence[Manifest], paths: Mapping[str, Path]) -> bytes:
    """Its subject is the first release. `paths` says where each file is now."""
    owners = {name: release for release in reversed(releases) for name in release.files}
    files = {name: _component(owners[name].files[name]) for name in sorted(owners)}
    graph = [
        (whole, _linked_into(paths[name], owners[name].files[name], owners[name]))
        for name, whole in files.items()
    ]
    subject = sbom.distribution(releases[0].identity.project, releases[0].identity.version)
    own = [files[name] for name in releases[0].files]
    return sbom.bill_of_materials(subject, [(subject, own), *graph])


def without_its_maker(bill: bytes) -> object:
    """Returns a bill's contents, less what differs between versions of this tool."""
    try:
        document = json.loads(bill)
        del document["serialNumber"], document["metadata"]["tools"]
    except (KeyError, TypeError, ValueError):
        return bill
    return document


def _component(file: FileRecord) -> sbom.Component:
    hashes = [{"alg": "SHA-256", "content": file.sha256}]
    return {**sbom.distribution(file.project, file.version, file.name), "hashes": hashes}


def _linked_into(path: Path, file: FileRecord, manifest: Manifest) -> list[sbom.Component]:
    parts = [sbom.shared_library(name) for name in file.needed]
    if file.is_wheel and (own := dist_info_file(path, sbom.WHEEL_SBOM)):
        return [*parts, *json.loads(own)["components"]]
    # JAX's wheels have no bill of their own. Their binaries are XLA and what its commit pins.
    xla = next(cell.xla_revision for cell in manifest.cells if file.name in cell.files)
    if xla and file.is_wheel and not file.name.endswith("-any.whl"):
        parts.append(sbom.library("xla", xla, "XLA and its dependencies", "github/openxla/xla"))
    return parts
