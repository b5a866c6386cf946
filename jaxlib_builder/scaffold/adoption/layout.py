"""Sorts a project's files: its packages, its own code, others' code, and what no wheel needs."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from packaging.utils import canonicalize_name

T = TypeVar("T")

BUILD_SCRIPTS = ("CMakeLists.txt", "meson.build", "setup.py", "setup.cfg")

_BUILD_OUTPUT = re.compile(r"_?build([-_.].*)?|_skbuild|cmake-build-.*", re.IGNORECASE)
_AUXILIARY_FOLDER = re.compile(
    r"\..*|.*\.egg-info|(.*[-_])?(tests?|testing|examples?|bench(marks?)?)|"
    r"demos?|dist|docs?|fuzz|samples?|templates?|tutorials?",
    re.IGNORECASE,
)
_AUXILIARY_FILE = re.compile(r"(test|bench(mark)?)s?([-_].*)?|.*[-_](test|bench(mark)?)s?")
_SINGLE_MODULE = re.compile(r"((src|python)/)?(?!(conftest|noxfile|setup|versioneer)\.)\w+\.py")
_HOLDS_OTHERS_CODE = re.compile(
    r"_?vendor(ed)?|(third|3rd)[-_]?party|extern(als?)?|deps|subprojects", re.IGNORECASE
)
_LICENSE = re.compile(r"(LICEN[CS]E|COPYING)([-._].*)?", re.IGNORECASE)
_DECLARED_PACKAGES = (
    "tool.jaxlib-builder.workspace.packages",
    "tool.scikit-build.wheel.packages",
    "tool.hatch.build.targets.wheel.packages",
)
_USUAL_PARENTS = ("src/", "python/", "")
_MAX_BYTES = 1 << 24


@dataclass(frozen=True)
class Layout:
    """A project's files by role, relative to `root`. Ignored files and build output are omitted."""

    root: Path
    package: str
    files: tuple[str, ...]
    packages: tuple[str, ...]
    vendored: tuple[str, ...]
    missing_submodules: tuple[str, ...]
    build_output: tuple[str, ...]

    @property
    def has_default_package(self) -> bool:
        """Says whether a build finds `packages` without being told."""
        return len(self.packages) == 1 and self.packages[0] in _usual_places(self.package)

    def text_of(self, file: str) -> str:
        return _read(self.root / file)

    def vendored_root(self, file: str) -> str | None:
        """Returns the folder of another project's code that holds the file, if one does."""
        return folder_above(file, self.vendored)

    def wheel_path(self, file: str) -> str | None:
        """Returns the file's path in the wheel, if it is in a package."""
        package = folder_above(file, self.packages)
        return package and posixpath.basename(package) + file.removeprefix(package)

    def is_auxiliary(self, file: str) -> bool:
        """Says whether the file is a test, an example or the like."""
        top = folder_above(file, (*self.vendored, *self.packages))
        return _is_auxiliary(file.removeprefix(f"{top}/"), self.package)

    def own_files(self) -> list[str]:
        return [
            file for file in self.files if not (self.vendored_root(file) or self.is_auxiliary(file))
        ]

    def build_scripts(self) -> dict[str, str]:
        """Returns the text of each CMake, Meson and setuptools file, without comments."""
        files = (file for file in self.own_files() if posixpath.basename(file) in BUILD_SCRIPTS)
        return {file: re.sub(r"#.*", "", self.text_of(file)) for file in files}

    def licenses_in(self, folder: str) -> list[str]:
        beside = (file for file in self.files if posixpath.dirname(file) == folder)
        return [file for file in beside if _LICENSE.fullmatch(posixpath.basename(file))]


def survey(root: Path, present: list[str], name: str, pyproject: dict[str, Any]) -> Layout:
    package = canonicalize_name(name).replace("-", "_")
    output = _build_output(root, present)
    files = [file for file in present if not folder_above(file, output) and (root / file).is_file()]
    submodules = re.findall(r"(?m)^\s*path\s*=\s*(.*?)/?\s*$", _read(root / ".gitmodules"))
    others = outermost([*submodules, *_usually_vendored(files)])
    own = [file for file in files if not folder_above(file, others)]
    packages = _found_packages(own, package)
    if declared := _declared_packages(pyproject):
        # Such a list holds only folders, so CMake installs a single module itself.
        installed = re.findall(r"[\w/]+\.py\b", _read(root / "CMakeLists.txt"))
        packages = declared + [each for each in packages if each in set(installed) - set(declared)]
    licensed = _separately_licensed(root, own)
    others += (
        folder for folder in licensed if not any(folder_above(p, [folder]) for p in packages)
    )
    missing = (each for each in submodules if not any(folder_above(f, [each]) for f in files))
    return Layout(
        root=root,
        package=package,
        files=tuple(files),
        packages=tuple(packages),
        vendored=tuple(outermost(others)),
        missing_submodules=tuple(missing),
        build_output=tuple(output),
    )


def value_at(document: Mapping[str, Any], dotted_key: str, kind: type[T]) -> T | None:
    """Returns the value at a dotted key of a TOML document, if it is there and of that kind."""
    value: Any = document
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if isinstance(value, kind) else None


def folder_above(path: str, folders: Iterable[str]) -> str | None:
    """Returns the first of `folders` that is `path` or contains it."""
    return next((folder for folder in folders if f"{path}/".startswith(f"{folder}/")), None)


def outermost(folders: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for folder in sorted(set(folders)):
        if not folder_above(folder, kept):
            kept.append(folder)
    return kept


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_BYTES)


def _is_auxiliary(file: str, package: str) -> bool:
    *folders, name = file.split("/")
    if any(_AUXILIARY_FOLDER.fullmatch(folder) for folder in folders if folder != package):
        return True
    return bool(_AUXILIARY_FILE.fullmatch(name.partition(".")[0]))


def _build_output(root: Path, present: list[str]) -> list[str]:
    folders = (path.name for path in root.iterdir() if path.is_dir())
    configured = (posixpath.dirname(f) for f in present if f.endswith("/CMakeCache.txt"))
    named = (name for name in folders if _BUILD_OUTPUT.fullmatch(name))
    return outermost(filter(str.isprintable, (*named, *configured)))


def _usually_vendored(files: list[str]) -> Iterator[str]:
    for file in files:
        folders = file.split("/")[:-1]
        for depth, folder in enumerate(folders[:-1]):
            if _HOLDS_OTHERS_CODE.fullmatch(folder):
                yield "/".join(folders[: depth + 2])


def _separately_licensed(root: Path, files: list[str]) -> list[str]:
    """Returns the folders with a licence that is not a copy of the project's."""
    texts = {f: _read(root / f) for f in files if _LICENSE.fullmatch(posixpath.basename(f))}
    at_top = {text for file, text in texts.items() if "/" not in file}
    return [posixpath.dirname(file) for file, text in texts.items() if text not in at_top]


def _declared_packages(pyproject: dict[str, Any]) -> list[str]:
    lists = (value_at(pyproject, key, list) or [] for key in _DECLARED_PACKAGES)
    return [posixpath.normpath(str(each)) for each in next(filter(None, lists), [])]


def _usual_places(package: str) -> list[str]:
    return [parent + package + suffix for suffix in ("", ".py") for parent in _USUAL_PARENTS]


def _found_packages(files: list[str], package: str) -> list[str]:
    """Returns the package named after the project and its siblings.

    Without one, it returns every package or, failing that, every single module.
    """
    code = [file for file in files if file.endswith(".py") and not _is_auxiliary(file, package)]
    folders = outermost(posixpath.dirname(f) for f in code if f.endswith("/__init__.py"))
    modules = list(filter(_SINGLE_MODULE.fullmatch, code))
    for place in _usual_places(package):
        if any(folder_above(file, [place]) for file in code):
            # What is beside it at the top is more often a tool than a part of the wheel.
            parent = posixpath.dirname(place) or None
            beside = (each for each in (*folders, *modules) if posixpath.dirname(each) == parent)
            return list(dict.fromkeys([place, *beside]))
    # A namespace package has no __init__.py of its own.
    return outermost(re.sub(r"^((src|python)/[^/]+).*", r"\1", each) for each in folders) or modules
