"""What an sdist's pyproject.toml files must say that the workspace's own may not."""

import os
from pathlib import Path

import tomlkit
from packaging.version import Version

from jaxlib_builder import __version__
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.workspaces.kernels import KernelWorkspace

_TOP = "pyproject.toml"
_BACKEND = "jaxlib_builder.backend"


def rewritten_pyprojects(workspace: KernelWorkspace, version: Version) -> dict[str, bytes]:
    """By their names in the sdist. A file that needs no change keeps its text."""
    name = os.path.relpath(workspace.project.path, workspace.root)
    if name.startswith("../"):
        raise RefusedError(
            f"{workspace.project.path} is outside the workspace, so an sdist cannot hold it.",
            f"Move it into {workspace.root}.",
        )
    documents = {each: _read(workspace.root / each) for each in (_TOP, name)}
    top = documents[_TOP]
    if version != workspace.project.version:
        documents[name]["project"]["version"] = str(version)
    if top.get("build-system", {}).get("build-backend") != _BACKEND:
        top["build-system"] = _build_system(workspace.root, top)
    if name != _TOP:
        # It describes another project, which installers would take this one for.
        top.pop("project", None)
    return {each: document.as_string().encode() for each, document in documents.items()}


def _read(path: Path) -> tomlkit.TOMLDocument:
    return tomlkit.parse(path.read_bytes().decode("utf-8-sig"))


def _build_system(root: Path, top: tomlkit.TOMLDocument) -> dict[str, object]:
    if (root / "jaxlib_builder" / "backend").is_dir():  # A clone of this tool builds itself.
        requires = top["project"]["dependencies"].unwrap()
        return {"requires": requires, "build-backend": _BACKEND, "backend-path": ["."]}
    return {"requires": [f"jaxlib-builder>={__version__}"], "build-backend": _BACKEND}
