"""Fills in the files in templates/, which make a project with one sample kernel.

A template is named `<file>.in`, with `dot_` for a leading dot, so that no tool takes it for a part
of this project. `@WORD@` in its text and `PACKAGE` in its path are filled in.
"""

import json
import re
from pathlib import Path

from jaxlib_builder.project.builder_url import requirement_on_builder
from jaxlib_builder.scaffold.names import package_of
from jaxlib_builder.store.rules import HOME

_TEMPLATES = Path(__file__).parent / "templates"
_IN_EVERY_WORKSPACE = (".bazelignore", ".bazelrc", ".bazelversion", ".gitignore", "WORKSPACE")


def sample_project(name: str, builder_url: str | None) -> dict[str, str]:
    """The text of each file."""
    package = package_of(name)
    values = {
        "NAME": name,
        "PACKAGE": package,
        "BAZEL_VERSION": (HOME / ".bazelversion").read_text().strip(),
        # A JSON string is also one of TOML and of YAML.
        "REQUIREMENT": json.dumps(requirement_on_builder(builder_url)),
        "WORKFLOW_URL": (
            json.dumps(builder_url) if builder_url else "${{ vars.JAXLIB_BUILDER_URL }}"
        ),
    }
    return {
        _name_of(template, package): re.sub(
            r"@([A-Z_]+)@", lambda word: values[word[1]], template.read_text(encoding="utf-8")
        )
        for template in sorted(_TEMPLATES.rglob("*.in"))
    }


def workspace_files() -> dict[str, str]:
    """Those of the sample's files that are the same in every project."""
    files = sample_project("sample", None)
    return {name: files[name] for name in _IN_EVERY_WORKSPACE}


def _name_of(template: Path, package: str) -> str:
    name = template.relative_to(_TEMPLATES).with_suffix("").as_posix()
    return re.sub(r"^dot_", ".", name).replace("PACKAGE", package)
