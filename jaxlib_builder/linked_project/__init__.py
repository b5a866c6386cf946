"""Turns a kernel wheel into a folder for `pip install -e`, linked to its Python sources.

<package>/
  pyproject.toml       names the backend below, so that installing needs no other package
  editable-backend/    that backend, and the wheel that it hands over: metadata and a .pth file
  <package>/           what the build made, and an __init__.py that defers to the sources
"""

import os
import shutil
import zipfile
from pathlib import Path

from packaging.utils import parse_wheel_filename

from jaxlib_builder.wheels.writer import write_wheel

BACKEND_FOLDER = "editable-backend"

_TEMPLATES = Path(__file__).parent / "templates"


def link_project(wheel: Path, project_folder: Path, output_dir: Path) -> Path:
    """Makes the folder beside `wheel`. It works once it has been published to `output_dir`."""
    package = wheel.name.partition("-")[0]
    folder = wheel.with_name(package)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    (backend := folder / BACKEND_FOLDER).mkdir()
    shutil.copyfile(_TEMPLATES / "pyproject.toml.in", folder / "pyproject.toml")
    shutil.copyfile(_TEMPLATES / "editable_backend.py.in", backend / "editable_backend.py")
    _move_metadata_into_wheel(folder, wheel.name, output_dir / package)
    for sources in (project_folder / "src" / package, project_folder / package):
        if sources.is_dir():
            _defer_to(sources, folder / package)
            break
    return folder


def _move_metadata_into_wheel(folder: Path, wheel_name: str, published: Path) -> None:
    _, version, _, tags = parse_wheel_filename(wheel_name)
    (dist_info,) = folder.glob("*.dist-info")
    metadata = {
        path.relative_to(dist_info).as_posix(): path
        for path in dist_info.rglob("*")
        if path.is_file() and path not in (dist_info / "RECORD", dist_info / "WHEEL")
    }
    members = {f"{folder.name}.pth": _path_entry(os.fspath(published)).encode()}
    tag = min(tags, key=str)
    write_wheel(folder / BACKEND_FOLDER, folder.name, version, tag, members, metadata)
    shutil.rmtree(dist_info)


def _path_entry(path: str) -> str:
    """Editors follow a plain line, but Python reads it in the locale's encoding."""
    is_plain = path.isascii() and path.isprintable()
    return f"{path}\n" if is_plain else f"import sys; sys.path.append({path!a})\n"


def _defer_to(sources: Path, package: Path) -> None:
    # Deepest first. A copy that stayed would stand in for a source that is later deleted.
    for path in sorted(package.rglob("*"), reverse=True):
        if path.is_dir():
            if not any(path.iterdir()):
                path.rmdir()
        elif (sources / path.relative_to(package)).is_file():
            path.unlink()
    location = ascii(os.fspath(sources))
    if (init := package / "__init__.py").exists():  # The build made it.
        init.write_bytes(init.read_bytes() + f"\n__path__.insert(0, {location})\n".encode())
    else:
        template = (_TEMPLATES / "__init__.py.in").read_text(encoding="utf-8")
        init.write_text(template.replace("@SOURCES@", location), encoding="utf-8")
