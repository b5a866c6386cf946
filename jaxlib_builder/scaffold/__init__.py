"""Starts a kernel workspace from the files in templates/.

A template is named `<file>.in`, with `dot_` for a leading dot, so that no tool takes it for a part
of this project. `@WORD@` in its text and `PACKAGE` in its path are filled in.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder import __version__
from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.files import make_folders, replacing
from jaxlib_builder.provision.rules import HOME
from jaxlib_builder.scaffold.names import package_of
from jaxlib_builder.scaffold.origin import checked_url, installed_from

_TEMPLATES = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class NewProject:
    """`builder_url` is where other machines get this tool, if that is known."""

    folder: Path
    name: str
    builder_url: str | None
    files: Mapping[str, str]


def draft_project(folder: Path, name: str | None, builder_url: str | None) -> NewProject:
    """Checks the request and fills in the templates. Writes nothing."""
    name = folder.resolve().name if name is None else name
    package = package_of(name)
    url = installed_from() if builder_url is None else checked_url(builder_url)
    requirement = f"jaxlib-builder @ {url}" if url else f"jaxlib-builder>={__version__}"
    values = {
        "NAME": name,
        "PACKAGE": package,
        "BAZEL_VERSION": (HOME / ".bazelversion").read_text().strip(),
        # A JSON string is also one of TOML and of YAML.
        "REQUIREMENT": json.dumps(requirement),
        "WORKFLOW_URL": json.dumps(url) if url else "${{ vars.JAXLIB_BUILDER_URL }}",
    }
    files = {
        _name_of(template, package): re.sub(
            r"@([A-Z_]+)@", lambda word: values[word[1]], template.read_text(encoding="utf-8")
        )
        for template in _TEMPLATES.rglob("*.in")
    }
    project = NewProject(folder, name, url, dict(sorted(files.items())))
    _refuse_to_overwrite(project)
    return project


def write_project(project: NewProject) -> None:
    """Writes every file or none."""
    try:
        with ExitStack() as undo:
            for name, text in project.files.items():
                path = project.folder / name
                make_folders(path.parent, undo)
                if not _holds(path, text):
                    undo.callback(path.unlink, missing_ok=True)
                    with replacing(path) as file:
                        file.write(text.encode())
            undo.pop_all()
    except OSError as error:
        raise BuilderError(
            f"Cannot write {error.filename or project.folder}: {error.strerror}.",
            "Nothing was changed. Mend that, or choose another folder.",
        ) from error


def _name_of(template: Path, package: str) -> str:
    name = template.relative_to(_TEMPLATES).with_suffix("").as_posix()
    return re.sub(r"^dot_", ".", name).replace("PACKAGE", package)


def _refuse_to_overwrite(project: NewProject) -> None:
    paths = [project.folder / name for name in project.files]
    folders = {folder for path in paths for folder in path.parents}
    if obstacles := sorted(f for f in folders if os.path.lexists(f) and not f.is_dir()):
        raise RefusedError(f"{obstacles[0]} is not a folder.", "Choose another folder.")
    taken = [name for name in project.files if os.path.lexists(project.folder / name)]
    if len(taken) < len(project.files):
        taken = [name for name in taken if not _holds(project.folder / name, project.files[name])]
    if taken:
        raise RefusedError(
            f"{project.folder} already has {', '.join(taken)}, and init overwrites nothing.",
            "Choose another folder, or move what is in the way.",
        )


def _holds(path: Path, text: str) -> bool:
    """As it does after an init that was killed, which the next then finishes."""
    return path.is_file() and path.read_bytes() == text.encode()
