"""A static package index by PEP 503. Its links are relative, so it works wherever it is put."""

from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

from jaxlib_builder.release.manifest import FileRecord
from jaxlib_builder.wheels.dist_info import dist_info_file
from jaxlib_builder.wheels.headers import parse_headers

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


def page_names(files: Iterable[FileRecord]) -> set[str]:
    return {f"{INDEX}/index.html", *(f"{INDEX}/{file.project}/index.html" for file in files)}


def index_pages(files: list[FileRecord], paths: Mapping[str, Path]) -> dict[str, bytes]:
    """Returns each page by its name in the folder. `paths` says where each file is now."""
    projects = sorted({file.project for file in files})
    pages = {f"{INDEX}/index.html": _page("Projects", [_link(f"{n}/", n) for n in projects])}
    for project in projects:
        links = [_file_link(file, paths[file.name]) for file in files if file.project == project]
        pages[f"{INDEX}/{project}/index.html"] = _page(f"Links for {project}", links)
    return pages


def _file_link(file: FileRecord, path: Path) -> str:
    pythons = _requires_python(path) if file.is_wheel else None
    attributes = f' data-requires-python="{escape(pythons)}"' if pythons else ""
    return _link(f"../../{quote(file.name)}#sha256={file.sha256}", file.name, attributes)


def _link(url: str, text: str, attributes: str = "") -> str:
    return f'<a href="{escape(url)}"{attributes}>{escape(text)}</a><br>'


def _requires_python(wheel: Path) -> str:
    metadata = dist_info_file(wheel, "METADATA") or b""
    return ",".join(parse_headers(metadata).get("requires-python", ()))


def _page(title: str, links: list[str]) -> bytes:
    return _PAGE.format(title=escape(title), links="\n".join(links)).encode()
