"""Works out what a project with sources of its own lacks to be a kernel workspace.

Each step adds what it cannot decide to `left_to_do`, for the user.
"""

import os
import re
from pathlib import Path

from jaxlib_builder.errors import Problem
from jaxlib_builder.scaffold.adoption.build_file import draft_build_file
from jaxlib_builder.scaffold.adoption.layout import BUILD_SCRIPTS, Layout, survey
from jaxlib_builder.scaffold.adoption.pyproject import Pyproject
from jaxlib_builder.scaffold.adoption.source import SOURCES
from jaxlib_builder.scaffold.files import text_of
from jaxlib_builder.scaffold.sample import workspace_files

_BUILD_FILES = ("BUILD.bazel", "BUILD")
_SPARE_BUILD_FILE = "BUILD.draft"


def is_sign_of_a_project(file: str) -> bool:
    is_code = file.endswith((*SOURCES, ".py")) and not file.startswith(".")
    return is_code or file in ("pyproject.toml", *BUILD_SCRIPTS, *_BUILD_FILES)


def adopt(
    folder: Path,
    present: list[str],
    name: str | None,
    builder_url: str | None,
    left_to_do: list[Problem],
) -> tuple[str, dict[str, str]]:
    """Returns the project's name, and the text of its new files and of its pyproject.toml."""
    # By their exact names, since some file systems would take `build` for `BUILD`.
    at_top = {path.name for path in folder.iterdir() if path.is_file()}
    pyproject = Pyproject(folder, name, left_to_do)
    layout = survey(folder, present, pyproject.name, pyproject.document)
    files = _bazel_files(layout, at_top, left_to_do)
    build_file = next((each for each in _BUILD_FILES if each in at_top), None)
    has_wheels = build_file and re.search(r"\bkernel_wheels?\(", layout.text_of(build_file))
    has_wheels_below = any(not str(each).startswith("//:") for each in pyproject.targets.values())
    if not (has_wheels_below or (has_wheels and pyproject.targets)):
        build = draft_build_file(layout, left_to_do)
        pyproject.add_tables(layout, build)
        if not build_file:
            files["BUILD.bazel"] = build.text
        elif not has_wheels:
            if not os.path.lexists(folder / _SPARE_BUILD_FILE):
                files[_SPARE_BUILD_FILE] = build.text
            advice = f"Move what you need from {_SPARE_BUILD_FILE} into it, then delete the draft."
            left_to_do.append(Problem(f"{build_file} is kept, and declares no wheels.", advice))
    pyproject.add_backend(builder_url)
    return pyproject.name, {**files, "pyproject.toml": pyproject.text}


def _bazel_files(layout: Layout, at_top: set[str], left_to_do: list[Problem]) -> dict[str, str]:
    files = workspace_files()
    files[".bazelignore"] += "".join(f"{folder}\n" for folder in layout.build_output)
    for name in sorted(at_top & {"WORKSPACE", "WORKSPACE.bazel"}):
        if "kernel_toolchains" not in layout.text_of(name):
            advice = "Add these lines to it:\n" + files["WORKSPACE"].strip().replace("\n\n", "\n")
            left_to_do.append(Problem(f"{name} is kept, and declares no toolchains.", advice))
    for name in ("WORKSPACE", ".bazelversion"):
        if text_of(layout.root, name) is not None:
            del files[name]
    return files
