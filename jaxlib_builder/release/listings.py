"""The files that list a release folder: its checksums, its package index and its SBOM."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from jaxlib_builder.release.manifest import FileRecord, Manifest, files_of
from jaxlib_builder.wheels import sbom
from jaxlib_builder.wheels.dist_info import dist_info_file, parse_headers

CHECKSUMS = "SHA256SUMS"
INDEX = "simple"

_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="pypi:repository-version" content="1.0">
<title>{title}</title>
</head>
<body>
{links}
</body>
</html>
"""

SBOM = "sbom.cdx.json"


def listings_of(releases: Sequence[Manifest], paths: Mapping[str, Path]) -> dict[str, bytes]:
    """Returns the checksums, the bill of materials and the index, by their names in the folder."""
    files = list(files_of(releases).values())
    hashes = {each.name: each.sha256 for file in files for each in file.with_symbols}
    return {
        CHECKSUMS: "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode(),
        SBOM: _release_sbom(releases, paths),
        **_index_pages(files, paths),
    }


def page_names(files: Iterable[FileRecord]) -> set[str]:
    return {f"{INDEX}/index.html", *(f"{INDEX}/{file.project}/index.html" for file in files)}


def _index_pages(files: list[FileRecord], paths: Mapping[str, Path]) -> dict[str, bytes]:
    """Returns the pages of a PEP 503 index by name. Links are relative, so it works anywhere."""
    projects = sorted({file.project for file in files})
    pages = {f"{INDEX}/index.html": _page("Projects", [_link(f"{n}/", n) for n in projects])}
    for project in projects:
        links = [_file_link(file, paths[file.name]) for file in files if file.project == project]
        pages[f"{INDEX}/{project}/index.html"] = _page(f"Links for {project}", links)
    return pages


def _file_link(file: FileRecord, path: Path) -> str:
    metadata = dist_info_file(path, "METADATA") if file.is_wheel else None
    pythons = ",".join(parse_headers(metadata or b"").get("requires-python", ()))
    attributes = f' data-requires-python="{escape(pythons)}"' if pythons else ""
    return _link(f"../../{quote(file.name)}#sha256={file.sha256}", file.name, attributes)


def _link(url: str, text: str, attributes: str = "") -> str:
    return f'<a href="{escape(url)}"{attributes}>{escape(text)}</a><br>'


def _page(title: str, links: list[str]) -> bytes:
    return _PAGE.format(title=escape(title), links="\n".join(links)).encode()


def _release_sbom(releases: Sequence[Manifest], paths: Mapping[str, Path]) -> bytes:
    """Returns the bill of materials: each file and what is linked into it, for releases[0]."""
    owners = {name: release for release in reversed(releases) for name in release.files}
    files = {name: _component(owners[name].files[name]) for name in sorted(owners)}
    graph = [
        (whole, _linked_into(paths[name], owners[name].files[name], owners[name]))
        for name, whole in files.items()
    ]
    subject = sbom.distribution(releases[0].identity.project, releases[0].identity.version)
    own = [files[name] for name in releases[0].files]
    return sbom.bill_of_materials(subject, [(subject, own), *graph])


def sbom_without_tool_version(bill: bytes) -> object:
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
