"""Finds a project's import packages, and the files in them that go into its wheel."""

import os
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from jaxlib_builder.errors import Problem
from jaxlib_builder.project.listing import all_files, is_git_or_python_internal, matcher
from jaxlib_builder.project.manifest import TABLE, Manifest
from jaxlib_builder.wheels.archive import MAX_DEPTH, MAX_MEMBERS
from jaxlib_builder.wheels.layout import is_fit_for_a_wheel
from jaxlib_builder.wheels.project import is_part_of_jax

COMPILED_SOURCES = (
    *(".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".S", ".pyc"),
    *(".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inc", ".inl", ".ipp", ".tcc"),
)
_USUAL_PARENTS = ("src", "python", ".")


@dataclass
class Packages:
    """A project's packages. A "source" is a path in the workspace, and a "place" one in the wheel.

    `roots` maps each package's source to its place, and `files` each file's place to its source.
    `folders` lists every name in each folder, shipped or not; `excluded` is what `exclude` matched.
    """

    roots: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    folders: dict[str, list[str]] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    problems: tuple[Problem, ...] = ()

    def place_of(self, source: str) -> str | None:
        """Returns a file's path in the wheel, or None if it is in no package."""
        for root, place in self.roots.items():
            if f"{source}/".startswith(f"{root}/"):
                return place + source.removeprefix(root)
        return None

    def add_problem(self, message: str, advice: str) -> None:
        self.problems += (Problem(message, advice),)


def find_packages(
    root: Path, manifest: Manifest, default: str, unignored: Collection[str]
) -> Packages:
    """Finds the packages that the manifest names, or else the one that is named `default`."""
    found = Packages()
    named = manifest.packages
    if named is None:
        named = _default_package(root, manifest.project.parent, default, found)
    collector = _FileCollector(root, manifest, unignored, found)
    for text in named:
        source = posixpath.normpath(text)
        if fault := _why_not_a_package(root, source, found):
            advice = "Name folders and .py files from the top of the workspace, as in src/splines."
            found.add_problem(f"packages in {TABLE} names {text!r}, {fault}.", advice)
        elif source not in found.roots:
            found.roots[source] = posixpath.basename(source)
            collector.add_package(source)
    found.problems += tuple(_unmatched_patterns(manifest, found))
    return found


def _unmatched_patterns(manifest: Manifest, found: Packages) -> Iterator[Problem]:
    """Warns of paths that match no file. A pattern such as `*.log` may rightly match none."""
    seen = (f"{folder}/{name}" for folder, names in found.folders.items() for name in names)
    spellings = [each for source in seen for each in (source, found.place_of(source) or source)]
    for pattern in (*manifest.wheel.include, *manifest.wheel.exclude):
        is_a_path = "/" in pattern.strip("/") and not pattern.startswith(("**/", "!"))
        if is_a_path and not any(map(matcher([pattern.rstrip("/")]), spellings)):
            advice = "Write the path from the top of the workspace, or of the wheel."
            yield Problem(
                f"{pattern!r} in {TABLE} matches no package file.", advice, is_warning=True
            )


def _default_package(root: Path, beside: Path, name: str, found: Packages) -> tuple[str, ...]:
    """Finds the package named like the project, preferring a folder that has Python in it."""
    paths = [beside / parent / each for each in (name, f"{name}.py") for parent in _USUAL_PARENTS]
    with_python = (path for path in paths if path.is_file() or _has_python(path))
    if path := next(with_python, None) or next(filter(Path.is_dir, paths), None):
        return (os.path.relpath(path, root),)
    found.add_problem(
        f"There is no package named {name} in {beside}, or in src or python there.",
        f'Name yours with packages = ["FOLDER"] in {TABLE}, or write packages = [] for none.',
    )
    return ()


def _has_python(folder: Path) -> bool:
    return folder.is_dir() and any(name.endswith(".py") for name in all_files(folder))


def _why_not_a_package(root: Path, source: str, found: Packages) -> str | None:
    path, place = root / source, posixpath.basename(source)
    name = place.removesuffix(".py") if path.is_file() else place
    others = {each.removesuffix(".py"): other for other, each in found.roots.items()}
    if source.startswith(("/", "../")) or source in (".", ".."):
        return "which is not inside the workspace"
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a long name.)
        return "which does not exist"
    if not name.isidentifier() or (path.is_file() and name == place):
        return "which Python cannot import by that name"
    if name in _USUAL_PARENTS and not (path / "__init__.py").exists():
        return "which holds packages and is not one"
    if nested := [e for e in found.roots if _is_inside(source, e) or _is_inside(e, source)]:
        return f"which overlaps {nested[0]}; subpackages ship with their parent"
    if is_part_of_jax(name) and name != "jax_plugins":  # That one is shared by JAX's plugins.
        return "which would replace a part of JAX"
    if others.get(name, source) != source:
        return f"which would be imported by the same name as {others[name]}"
    return None


def _is_inside(path: str, folder: str) -> bool:
    return path.startswith(f"{folder}/")


class _FileCollector:
    """Walks packages, and adds to `found` each file that ships."""

    def __init__(
        self, root: Path, manifest: Manifest, unignored: Collection[str], found: Packages
    ) -> None:
        self._root, self._unignored, self._found = root, unignored, found
        self._is_included = matcher(manifest.wheel.include)
        self._is_excluded = matcher(manifest.wheel.exclude)
        self._enters_hidden_folders = bool(manifest.wheel.include)

    def add_package(self, source: str) -> None:
        found, parent = self._found, posixpath.dirname(source)
        files, problems = len(found.files), len(found.problems)
        for each in self._shipped(source, (self._root / parent).resolve(), above=()):
            found.files[posixpath.relpath(each, parent or ".")] = each
            if len(found.files) >= MAX_MEMBERS:
                advice = f"Leave some out with exclude in {TABLE}."
                return found.add_problem(f"{source} has more than {MAX_MEMBERS:,} files.", advice)
        if (files, problems) == (len(found.files), len(found.problems)):
            found.add_problem(
                f"No file of the package {source} would go into the wheel.",
                f"Check .gitignore, and packages and exclude in {TABLE}.",
            )
        return None

    def _shipped(self, source: str, real_parent: Path, above: tuple[Path, ...]) -> Iterator[str]:
        """Yields the files at or below `source` that ship. `above` detects a loop of links."""
        path = real_parent / posixpath.basename(source)
        is_real_folder = path.is_dir() and not path.is_symlink()
        place = self._found.place_of(source) or source
        if self._is_excluded(source) or self._is_excluded(place):
            self._found.excluded.append(source)
            return
        is_named = self._is_included(source) or self._is_included(place)
        if is_real_folder:
            is_wanted = self._enters_hidden_folders or "/." not in place
        else:
            is_usual = "/." not in place and not place.endswith(COMPILED_SOURCES)
            is_wanted = is_named or (is_usual and self._is_unignored(path))
        if not is_wanted or is_git_or_python_internal(path):
            return
        real = Path(os.path.realpath(path)) if path.is_symlink() else path
        fault = self._why_not_shippable(source, real, above)
        if not (fault or is_named or real.is_dir() or self._is_unignored(real)):
            fault = f"links to {real}, which git ignores"
        if fault:
            self._found.add_problem(
                f"{source!a} {fault}.", f"Mend it, or add it to exclude in {TABLE}."
            )
        elif real.is_dir():
            self._found.folders[source] = names = sorted(each.name for each in real.iterdir())
            for name in names:
                yield from self._shipped(f"{source}/{name}", real, (*above, real))
        else:
            yield source

    def _is_unignored(self, path: Path) -> bool:
        return os.path.relpath(path, self._root) in self._unignored

    def _why_not_shippable(self, source: str, real: Path, above: tuple[Path, ...]) -> str | None:
        if not real.is_relative_to(self._root):
            return f"links to {real}, which is outside the workspace"
        if real.is_dir() and self._is_unignored(real):  # git lists no other folder.
            return "is a submodule that `git submodule update --init` has yet to fetch"
        if real in above:
            return "links to a folder that holds it"
        if real.is_dir() and len(above) >= MAX_DEPTH:
            return f"is nested past the limit of {MAX_DEPTH} folders"
        if not (real.is_dir() or real.is_file()):
            return "is neither a file nor a link to one"
        return None if is_fit_for_a_wheel(source) else "has a name that a wheel cannot carry"
