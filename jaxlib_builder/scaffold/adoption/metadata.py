"""Finds a project's name, dependencies and version in its old backend's files. None is run."""

import ast
import configparser
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxlib_builder.errors import Problem
from jaxlib_builder.scaffold.adoption.binaries import syntax_nodes
from jaxlib_builder.scaffold.adoption.layout import Layout, value_at
from jaxlib_builder.scaffold.files import text_of
from jaxlib_builder.scaffold.sample import package_of

# By setuptools' name for it, each field's name in [project].
_FIELDS = {
    "name": "name",
    "version": "version",
    "description": "description",
    "python_requires": "requires-python",
    "install_requires": "dependencies",
}
_READMES = ("README.md", "README.rst")

# The table of each backend that reads a file, with its keys for the file and for the pattern.
_FROM_A_FILE = {
    "tool.scikit-build.metadata.version": ("input", "regex"),
    "tool.hatch.version": ("path", "pattern"),
}
_FROM_GIT = re.compile(r"setuptools[-_]scm|hatch[-_]vcs")
_FIRST_WORD = r"\S+"


def draft_metadata(folder: Path, name: str | None, left_to_do: list[Problem]) -> dict[str, Any]:
    """Drafts a [project] table from the values that setup.py and setup.cfg spell out."""
    stated = _in_setup_cfg(text_of(folder, "setup.cfg") or "")
    stated |= _in_setup_py(text_of(folder, "setup.py") or "")
    if name is not None or not isinstance(stated.get("name"), str):
        stated["name"] = folder.resolve().name if name is None else name
        package_of(stated["name"])
    version = stated.setdefault("version", None if "use_scm_version" in stated else "0.1.0")
    if isinstance(requires := stated.get("install_requires", []), str):
        requires = requires.splitlines()
    if requires is None or None in requires:
        message = "The project computes some of its install_requires, which the draft lacks."
        left_to_do.append(Problem(message, "Add them to dependencies in [project]."))
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in filter(None, requires or ()))
    stated["install_requires"] = list(filter(None, lines))
    table = {field: stated[key] for key, field in _FIELDS.items() if stated.get(key)}
    if not version:
        table["dynamic"] = ["version"]
    if readme := next((each for each in _READMES if (folder / each).is_file()), None):
        table["readme"] = readme
    return table


def _in_setup_cfg(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        parser.read_string(text)
    sections = (parser[title] for title in ("metadata", "options") if title in parser)
    return {
        key: None if value.startswith(("attr:", "file:")) else value
        for section in sections
        for key, value in section.items()
        if isinstance(value, str)
    }


def _in_setup_py(text: str) -> dict[str, Any]:
    """Returns the arguments of setup(), with None for each value that is computed."""
    nodes = syntax_nodes(text)
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    values = {each.id: a.value for a in assignments for each in a.targets if type(each) is ast.Name}
    calls = (node for node in nodes if isinstance(node, ast.Call))
    setups = (call for call in calls if ast.unparse(call.func).rpartition(".")[2] == "setup")
    stated: dict[str, Any] = {}
    for keyword in (keyword for call in setups for keyword in call.keywords):
        node = keyword.value
        node = values.get(node.id, node) if isinstance(node, ast.Name) else node
        if isinstance(node, ast.List | ast.Tuple):
            stated[str(keyword.arg)] = list(map(_text_in, node.elts))
        else:
            stated[str(keyword.arg)] = _text_in(node)
    return stated


def _text_in(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


@dataclass(frozen=True)
class VersionSource:
    """Where a version comes from: a file and a pattern, or git with these `scm` options."""

    file: str | None = None
    regex: str | None = None
    scm: dict[str, Any] = field(default_factory=dict)


def translate_version(document: dict[str, Any], layout: Layout) -> VersionSource | None:
    """Translates another backend's way of finding the version into ours, if it can."""
    if file := value_at(document, "tool.jaxlib-builder.workspace.version.file", str):
        return VersionSource(file)
    for title, (file_key, regex_key) in _FROM_A_FILE.items():
        table = value_at(document, title, dict) or {}
        if (file := value_at(table, file_key, str)) and table.get("source", "regex") == "regex":
            regex = value_at(table, regex_key, str)
            is_alike = not regex or _joins_its_groups(regex, value_at(table, "result", str))
            return VersionSource(file, regex) if is_alike else None
    setuptools = value_at(document, "tool.setuptools.dynamic.version", dict) or {}
    if files := setuptools.get("file"):
        return VersionSource(str(files[0] if isinstance(files, list) else files), _FIRST_WORD)
    if attribute := value_at(setuptools, "attr", str):
        return _assignment_of(attribute, layout)
    if _comes_from_git(document) or "use_scm_version" in (text_of(layout.root, "setup.py") or ""):
        file = value_at(document, "tool.hatch.build.hooks.vcs.version-file", str)
        options = value_at(document, "tool.hatch.version.raw-options", dict) or {}
        return VersionSource(scm={**options, "version_file": file} if file else options)
    return _assignment_of(f"{layout.package}.__version__", layout)


def _comes_from_git(document: dict[str, Any]) -> bool:
    keys = ("build-system.requires", "tool.scikit-build.metadata.version.provider")
    named = " ".join(str(value_at(document, key, object)) for key in keys)
    has_table = value_at(document, "tool.setuptools_scm", dict) is not None
    return has_table or bool(_FROM_GIT.search(named))


def _joins_its_groups(regex: str, result: str | None) -> bool:
    """Says whether the version is the pattern's groups joined by dots, as this tool reads it."""
    try:
        pattern = re.compile(regex)
    except re.error:
        return False
    if result is None:
        return pattern.groups == 1
    joined = ".".join(f"{{{name}}}" for name in pattern.groupindex)
    return result == joined and pattern.groups == len(pattern.groupindex)


def _assignment_of(attribute: str, layout: Layout) -> VersionSource | None:
    """Finds the file that assigns `attribute`: its module, or one directly below that."""
    module, _, name = attribute.rpartition(".")
    regex = rf"""^{re.escape(name)}\s*(?::\s*str\s*)?=\s*["'](.+?)["']"""
    place = re.compile(re.escape(module.replace(".", "/")) + r"(/\w+)?\.py")
    files = (file for file in layout.files if place.fullmatch(layout.wheel_path(file) or ""))
    for file in sorted(files, key=lambda file: not file.endswith("/__init__.py")):
        if re.search(regex, layout.text_of(file), re.MULTILINE):
            return VersionSource(file, None if name == "__version__" else regex)
    return None
