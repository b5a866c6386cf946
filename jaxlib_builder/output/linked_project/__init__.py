"""Turns a kernel wheel into a folder for `pip install -e`, linked to its Python sources.

<package>/
  pyproject.toml       names the backend below, so that installing needs no other package
  editable-backend/    that backend, and the wheel that it hands over: metadata and a .pth file
  <each package>/      what the build made, and an __init__.py that defers to the sources
"""

import os
import re
import shutil
import zipfile
from collections.abc import Collection
from pathlib import Path

from packaging.utils import parse_wheel_filename

from jaxlib_builder.project import KernelProject
from jaxlib_builder.wheels.writer import write_wheel

BACKEND_FOLDER = "editable-backend"

_TEMPLATES = Path(__file__).parent / "templates"
_MODULE = re.compile(r"\w+\.(abi3|cpython-[\w-]+)\.so")
# Links to a package's own __init__.py, whose name the stand-in has taken.
_INIT_LINK = "__source__.py"


def link_project(wheel: Path, project: KernelProject, output_dir: Path) -> Path:
    """Makes the folder beside `wheel`. It works once it has been published to `output_dir`."""
    package = wheel.name.partition("-")[0]
    folder = wheel.with_name(package)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    (backend := folder / BACKEND_FOLDER).mkdir()
    shutil.copyfile(_TEMPLATES / "pyproject.toml.in", folder / "pyproject.toml")
    shutil.copyfile(_TEMPLATES / "editable_backend.py.in", backend / "editable_backend.py")
    _move_metadata_into_wheel(folder, wheel.name, output_dir / package)
    generated = {folder / name for name in project.generated_files}
    for source, place in project.packages.roots.items():
        _remove_copies(project.root / source, folder / place, generated)
        with_libraries = _folders_with_libraries(folder / place)
        if package == project.metadata.package:  # A plugin adds to that folder's packages.
            _defer_to(project.root / source, folder / place)
        for built in with_libraries:
            _link_sources(project.root / source / built.relative_to(folder / place), built)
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


def _remove_copies(source: Path, built: Path, generated: Collection[Path]) -> None:
    """A copy that stayed would hide its source, and stand in for one that is later deleted."""
    if built.is_dir():
        for path in built.iterdir():
            _remove_copies(source / path.name, path, generated)
        if not any(built.iterdir()):
            built.rmdir()
    elif source.is_file() and built not in generated:
        built.unlink(missing_ok=True)


def _folders_with_libraries(built: Path) -> set[Path]:
    return {path.parent for path in built.rglob("*.so") if not _MODULE.fullmatch(path.name)}


def _link_sources(source: Path, built: Path) -> None:
    """Code finds a library for ctypes beside its own `__file__`, so it is imported from there."""
    is_outermost = not (source.parent / "__init__.py").exists()
    for path in source.glob("*"):
        link = built / (_INIT_LINK if is_outermost and path.name == "__init__.py" else path.name)
        if path.name == "__pycache__" or _MODULE.fullmatch(path.name) or link.is_symlink():
            continue
        if link.is_dir():
            _link_sources(path, link)
        elif not link.exists():
            link.symlink_to(path)


def _defer_to(source: Path, built: Path) -> None:
    """Writes what makes Python import a package or a module from its source."""
    if (init := built / "__init__.py").exists():  # The build made it.
        init.write_bytes(init.read_bytes() + f"\n__path__.append({str(source)!a})\n".encode())
    elif (source / "__init__.py").is_file():
        _write_stand_in(source / "__init__.py", init)
    elif source.is_dir():  # A namespace package, which other projects may share.
        for path in (path for path in source.iterdir() if path.stem.isidentifier()):
            _defer_to(path, built / path.name)
    elif source.suffix == ".py" and not built.exists():
        _write_stand_in(source, built)


def _write_stand_in(source: Path, path: Path) -> None:
    text = (_TEMPLATES / "stand_in.py.in").read_text(encoding="utf-8")
    text = text.replace("@INIT_LINK@", _INIT_LINK).replace("@SOURCE@", ascii(os.fspath(source)))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
