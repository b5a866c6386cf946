"""Fills in the files in templates/, which make a project with one sample kernel.

A template is named `<file>.in`, with `dot_` for a leading dot, so that no tool takes it for a part
of this project. `@WORD@` in its text and `PACKAGE` in its path are filled in.
"""

import json
import keyword
import re
import sys
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project.builder_url import requirement_on_builder
from jaxlib_builder.store.rules import HOME
from jaxlib_builder.wheels.project import is_part_of_jax

_TEMPLATES = Path(__file__).parent / "templates"
_IN_EVERY_WORKSPACE = (".bazelignore", ".bazelrc", ".bazelversion", ".gitignore", "WORKSPACE")

# A wheel's file name adds to the project's name, and must stay within the file system's limit.
_LONGEST = 100
_DEPENDENCIES = ("jaxlib_builder", "ml_dtypes", "numpy", "opt_einsum", "pip", "pytest", "scipy")


def sample_project(name: str, builder_url: str | None) -> dict[str, str]:
    """Returns the text of each of the sample's files, by path."""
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
        _file_name(template, package): re.sub(
            r"@([A-Z_]+)@", lambda word: values[word[1]], template.read_text(encoding="utf-8")
        )
        for template in sorted(_TEMPLATES.rglob("*.in"))
    }


def workspace_files() -> dict[str, str]:
    """Returns those of the sample's files that are the same in every project."""
    files = sample_project("sample", None)
    return {name: files[name] for name in _IN_EVERY_WORKSPACE}


def _file_name(template: Path, package: str) -> str:
    name = template.relative_to(_TEMPLATES).with_suffix("").as_posix()
    return re.sub(r"^dot_", ".", name).replace("PACKAGE", package)


def package_of(name: str) -> str:
    """Returns the project's import name. Refuses a name that pip or `import` cannot use."""
    if len(name) > _LONGEST:
        raise _bad_name(f"{name[:20]}...", f"it is longer than {_LONGEST} characters")
    try:
        package = canonicalize_name(name, validate=True).replace("-", "_")
    except InvalidName:
        raise _bad_name(name, "pip takes ASCII letters and digits, with [-_.] between") from None
    if not package.isidentifier() or keyword.iskeyword(package):
        raise _bad_name(name, f"`import {package}` is not valid Python")
    if package in sys.stdlib_module_names:
        raise _bad_name(name, f"Python has a module named {package}")
    if is_part_of_jax(package) or package in _DEPENDENCIES:
        raise _bad_name(name, f"installing it would replace {package}")
    return package


def _bad_name(name: str, reason: str) -> RefusedError:
    return RefusedError(
        f"A project cannot be named {name!r}: {reason}.",
        "Choose another name with --name, as in --name=my-kernels.",
    )
